"""`ehtnn compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ehtnn.cli.commands.options import json_option
from ehtnn.text import table
from ehtnn_trainer.cli import options
from ehtnn_trainer.papers.comparison import run, summary
from ehtnn_trainer.papers.comparison.systems import GROUPS, USUAL, choose_systems, described

_SYSTEM_HELP = (
    f"One of those below, or a group: {', '.join(GROUPS)}. Settings follow colons, as in "
    f"ehtnn:alpha=1.5. Repeat it for several. The default is the quick ones: {', '.join(USUAL)}."
)


@click.command(epilog="\b\nThe systems:\n" + described(choose_systems(["all"])))
@options.data_argument
@click.option(
    "-o", "--output", type=Path, default="ehtnn-comparison", show_default=True, help="The results' folder."
)
@click.option("--system", "systems", metavar="NAME", multiple=True, help=_SYSTEM_HELP)
@click.option("--test", type=Path, multiple=True, help="Test data. The default is a fifth of the speakers.")
@click.option("--split", type=click.Choice(["speaker", "random"]), default="speaker", show_default=True)
@click.option("--seed", type=int, help="The first seed. The default is 0.")
@click.option("--seeds", type=click.IntRange(1, 100), default=1, help="How many seeds to repeat it with.")
@click.option("--predict", type=Path, help="An unlabelled table, for which each system writes Id,Predicted.")
@click.option(
    "--jobs", type=click.IntRange(1), help="Systems to train at once. The default is one a core, up to 4."
)
@options.recipe_options
@click.option("--from-scratch", is_flag=True, expose_value=False, help="Start from random weights.")
@options.audio_option
@json_option
def compare(
    data: tuple[Path, ...],
    output: Path,
    systems: tuple[str, ...],
    test: tuple[Path, ...],
    split: str,
    seeds: int,
    predict: Path | None,
    jobs: int | None,
    with_audio: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train several systems on the same splits, and score them in one table.

    The largest-class baseline and our flat network are always among them. The same command resumes.
    """
    result = run.compare(
        data,
        output,
        systems,
        options.given_recipe(**settings),
        test=test or None,
        seeds=seeds,
        random_split=split == "random",
        predict=predict,
        jobs=jobs,
        with_audio=with_audio,
    )
    if as_json:
        click.echo("\n".join(json.dumps(asdict(row)) for row in result.rows))
    else:
        click.echo(f"{table(summary.summary_table(result.rows))}\n")
        click.echo(f"{described(choose_systems(systems))}\n\n{summary.LEGEND}")
    options.print_notes(result.notes, err=as_json)
    for path in (*result.predictions, result.report):
        click.echo(f"Wrote {path}", err=as_json)
