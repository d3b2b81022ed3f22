"""`ehtnn serve`."""

from importlib.util import find_spec
from pathlib import Path

import click

from ehtnn.bundle.reader import DEFAULT_MODEL
from ehtnn.cli.commands.options import engine_option
from ehtnn.cli.commands.sensitivity import sensitivity_option
from ehtnn.errors import missing_extra
from ehtnn.model import load


@click.command()
@click.option("--model", "models", multiple=True, default=[DEFAULT_MODEL], help="It can be repeated.")
@engine_option
@click.option("--uri", default="tcp://127.0.0.1:10400", show_default=True, help="tcp:// or unix://.")
@click.option("--wake", metavar="LABEL", multiple=True, help="Offer only these as wake words.")
@click.option("--sentences", type=Path, help='A TOML file of lines such as on = "turn on the light".')
@click.option("--language", default="en", show_default=True, help="A tag, such as en or pt-BR.")
@sensitivity_option
@click.option("--max-connections", type=click.IntRange(1), default=256, show_default=True)
@click.option("--discovery", is_flag=True, help="Announce the server on the local network.")
def serve(
    models: tuple[str, ...],
    engine: str | None,
    uri: str,
    wake: tuple[str, ...],
    sentences: Path | None,
    language: str,
    sensitivity: dict[str, float],
    max_connections: int,
    discovery: bool,
) -> None:
    """Serve Home Assistant over Wyoming, as a wake-word and a speech-to-text service."""
    if not find_spec("wyoming") or (discovery and not find_spec("zeroconf")):
        raise missing_extra("wyoming", "The server")
    import asyncio

    from ehtnn.server.connections import Connections
    from ehtnn.server.run import run_server
    from ehtnn.server.service import Service, read_sentences

    loaded = [load(model, engine=engine) for model in dict.fromkeys(models)]
    service = Service.of(loaded, wake, read_sentences(sentences) if sentences else {}, language, sensitivity)
    asyncio.run(run_server(Connections(service, max_connections), uri, discovery))
