"""Command-line options that several of the trainer's commands have."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ehtnn.cli.commands.options import together
from ehtnn.text import printable
from ehtnn.tree import Nested
from ehtnn_trainer.encoders.checkpoint import ENCODERS
from ehtnn_trainer.recipe import Recipe, parse_settings, read_recipe
from ehtnn_trainer.settings import OBJECTIVES, TREE_KINDS
from ehtnn_trainer.trees.user_tree import read_tree

TREE_HELP = f"One of {', '.join(TREE_KINDS)}; or a JSON file of your own tree. The default is extensive."
_ENCODERS = f"{', '.join(ENCODERS)}, or a folder"


def tree_setting(text: str) -> str | Sequence[Nested]:
    """What `--tree` means in a recipe."""
    return read_tree(Path(text)) if text not in TREE_KINDS and (Path(text).is_file() or "." in text) else text


data_argument = click.argument("data", nargs=-1, required=True, type=Path)
column_options = together(
    click.option(
        "--column",
        "columns",
        metavar="NAME",
        multiple=True,
        help="A table's label column. Repeat it for several.",
    ),
    click.option("--path-column", metavar="NAME", help="Its column of files, if that is not path."),
    click.option("--speaker-column", metavar="NAME", help="Its column of speakers, if that is not speaker."),
)
background_options = together(
    click.option(
        "--negatives",
        type=Path,
        multiple=True,
        help="Background speech or other words: a folder, file or table.",
    ),
    click.option("--noise", type=Path, multiple=True, help="Room sound with no speech, given the same way."),
)
teacher_options = together(
    click.option("--deeper", metavar="NAME", help=f"Send unsure clips on to: trunk, {_ENCODERS}."),
    click.option(
        "--teacher", metavar="NAME", help=f"An encoder that teaches the small model: trunk, {_ENCODERS}."
    ),
    click.option("--unlabelled", type=Path, multiple=True, help="Any speech, for the teacher to label."),
)
encoder_option = click.option("--encoder", metavar="NAME", help=f"A pretrained trunk: {_ENCODERS}.")
audio_option = click.option("--with-audio", is_flag=True, help="Put the worst mistakes' sound in the report.")
set_option = click.option(
    "--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Any setting of a recipe. It can be repeated."
)
recipe_options = together(
    click.option("--config", type=Path, help="A TOML recipe. Other options override it."),
    set_option,
    column_options,
)
search_options = together(
    click.option("--objective", type=click.Choice(OBJECTIVES), help="What a search minimises."),
    click.option("--max-height", type=int, help="For a search. The default is the binary tree's height."),
    click.option("--max-children", type=int, help="For a search. The default is no limit."),
    click.option("--confusion", metavar="MODEL", help="Search by the labels that this run mixes up."),
)
tree_options = together(
    click.option("--tree", type=tree_setting, metavar="KIND", help=TREE_HELP),
    click.option("--alpha", type=float, help="Larger gives a flatter extensive tree. The default is 0.5."),
    search_options,
)


def given_settings(pairs: Sequence[str], **options: Any) -> dict[str, Any]:
    """From `--set` pairs, and the named options that were given, which override them."""
    given = {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}
    return parse_settings(pairs) | {name: value for name, value in given.items() if value not in (None, [])}


def given_recipe(config: Path | None, pairs: Sequence[str], **options: Any) -> Recipe:
    """The `config` file's recipe, or the default one, under `given_settings`."""
    return (read_recipe(config) if config else Recipe()).overridden(given_settings(pairs, **options))


def print_notes(notes: Sequence[str], *, err: bool = False) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=err)
