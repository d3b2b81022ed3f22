"""`ehtnn demo`."""

import shlex
from pathlib import Path

import click
import soundfile

import ehtnn
from ehtnn.cli.commands.listen import format_event
from ehtnn_exporter.environment import require_keras
from ehtnn_trainer.cli.commands import print_result
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs import pipeline

_DEMO_STEPS = 600
_DEMO_SCRIPT = ("eye", "you", ehtnn.UNKNOWN, "way", "wow", "ear")
_DEMO_VOICE = 1_000
_TYPED = ("close the window blinds", "play some music")
_SPEECH = Path(__file__).with_name("demo.opus")
_SAID = (
    "It is getting late so close the window blinds for me, "
    "and when you have a moment play some music in the hall."
)


@click.command()
@click.option("-o", "--output", type=Path, help="The default is a new folder here, named ehtnn-demo.")
def demo(output: Path | None) -> None:
    """Make one model by typing and train another, and stream synthetic audio through each."""
    require_keras("The demo")
    folder = output or next(path for path in map(_demo_folder, range(1, 10_000)) if not path.exists())
    if folder.exists() and any(folder.iterdir()):
        raise click.ClickException(f"{folder} is not empty. Choose another place.")
    click.echo(f"1. Making a model by typing: ehtnn create {shlex.join(_TYPED)}")
    typed = ehtnn.create(_TYPED, folder / "typed").bundle
    click.echo(f"2. Streaming a synthetic voice that says: {_SAID}")
    for event in ehtnn.load(typed).timeline(_SPEECH):
        click.echo(format_event(event))

    click.echo(f"\n3. Making an imbalanced corpus of synthetic words in {folder / 'data'}")
    synthetic.write_corpus(folder / "data", synthetic.DEMO_COUNTS)
    click.echo("4. Training a Huffman tree of CNNs, and exporting it in int8")
    result = pipeline.train(
        folder / "data", folder / "run", Recipe(steps=_DEMO_STEPS, from_scratch=True, refit=False)
    )
    print_result(result)

    click.echo(f"\n5. Streaming a new synthetic voice that says: {', '.join(_DEMO_SCRIPT)}")
    samples = synthetic.recording(_DEMO_SCRIPT, synthetic.Voice.numbered(_DEMO_VOICE))
    soundfile.write(folder / "recording.wav", samples, synthetic.RATE)
    stream = ehtnn.load(result.bundle).stream(sample_rate=synthetic.RATE)
    for event in stream.feed(samples) + stream.flush():
        click.echo(format_event(event))

    bundle, sound = (shlex.quote(str(path)) for path in (result.bundle, folder / "recording.wav"))
    click.echo(
        "\nTry next:\n"
        f"  ehtnn inspect {bundle}\n"
        f"  ehtnn listen --model {bundle} --input {sound}\n"
        f"  ehtnn listen --model {shlex.quote(str(typed))}  # say: {_TYPED[1]}\n"
        "  ehtnn listen                    # the shipped model: say yes, no, up, down, stop or go\n"
        '  ehtnn create "hey kitchen" -o my-model\n'
        "  ehtnn train MY_CLIPS -o my-run  # your own words, in a folder for each"
    )


def _demo_folder(attempt: int) -> Path:
    return Path("ehtnn-demo" if attempt == 1 else f"ehtnn-demo-{attempt}")
