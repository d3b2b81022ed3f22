"""`ehtnn create`."""

import shlex
from pathlib import Path
from typing import Any

import click

from ehtnn.bundle.reader import SHIPPED_TRUNK, shipped_models
from ehtnn.cli.describe import phrase_table
from ehtnn.creating import create as creating
from ehtnn.creating.vocabulary import FALSE_ACCEPTS_AN_HOUR
from ehtnn.text import printable


@click.command()
@click.argument("phrases", nargs=-1, metavar="[PHRASE]...")
@click.option("-o", "--output", type=Path, required=True, help="The new bundle: a folder, or a .zip.")
@click.option(
    "--sentences",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Home Assistant's sentence templates: a YAML file, or a folder of them.",
)
@click.option(
    "--pause", type=float, metavar="SECONDS", help="The pause that ends a sentence.  [default: 0.36]"
)
@click.option(
    "--clips", type=Path, multiple=True, metavar="DATA", help="Recordings, in a folder for each label."
)
@click.option(
    "--model", metavar="BASE", help="A model whose labels are kept, and tuned to any clips of them."
)
@click.option("--pronounce", multiple=True, metavar="WORD=PHONES", help='As in "ehtnn=EY T AH N".')
@click.option(
    "--lexicon", type=Path, metavar="FILE", help="Pronunciations, as a word and its phones on each line."
)
@click.option(
    "--false-accepts",
    type=float,
    default=FALSE_ACCEPTS_AN_HOUR,
    show_default=True,
    help="An hour of continuous speech, for all the labels together.",
)
@click.option(
    "--trunk", type=Path, default=SHIPPED_TRUNK, metavar="FOLDER", help="One from `ehtnn pretrain`."
)
@click.option("--overwrite", is_flag=True, help="Replace a model that is already there.")
def create(clips: tuple[Path, ...], pronounce: tuple[str, ...], **options: Any) -> None:
    """Make a model from typed phrases, sentence templates or a few recordings. It needs no TensorFlow."""
    pairs = [item.partition("=") for item in pronounce]
    if not all(word.strip() and phones.strip() for word, _, phones in pairs):
        raise click.BadParameter('give WORD=PHONES, as in "ehtnn=EY T AH N".', param_hint="--pronounce")
    pronunciations = {word.strip(): phones for word, _, phones in pairs}
    made = creating.create(clips=clips or None, pronunciations=pronunciations, **options)
    if made.phrases:
        click.echo(phrase_table(made.phrases, made.false_accepts_an_hour))
    if made.intents:
        click.echo(f"Intents: {printable(', '.join(made.intents))}")
    for warning in made.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    # A shipped model's name would load that model.
    name = "./" * (str(made.bundle) in shipped_models()) + str(made.bundle)
    wake = ["--wake", printable(made.phrases[0].label)] if made.has_base and made.phrases else []
    click.echo(f"Wrote {made.bundle}. Try it with: ehtnn listen {shlex.join(['--model', name, *wake])}")
