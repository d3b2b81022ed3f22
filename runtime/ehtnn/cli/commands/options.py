"""Options that several commands have."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ehtnn.bundle.reader import DEFAULT_MODEL
from ehtnn.inference.engines import ENGINES

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


model_option = click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help="A bundle's path, or a shipped model's name."
)
engine_option = click.option(
    "--engine", type=click.Choice(list(ENGINES)), help="The default is the first that is installed."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
data_option = click.option(
    "--data", type=Path, multiple=True, help="Labelled clips, for accuracy against latency at each depth."
)
plot_options = together(
    click.option("--plot", type=Path, metavar="FILE.svg", help="Also draw the results. It needs matplotlib."),
    click.option("--overwrite", is_flag=True, help="Replace that file."),
)
