"""Lists the commonest words of read speech, at their natural frequencies, to compare trees of many labels."""

import csv
from collections import Counter
from pathlib import Path

import click

from ehtnn_trainer.papers.comparison.results import write_csv

_LABELS = 300
_SPEAKERS_FOR_EACH_TESTED = 4


@click.command()
@click.argument("words", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="A folder for train.csv and test.csv.")
def main(words: Path, output: Path) -> None:
    """WORDS is a table from `python -m ehtnn_models.trunk.cut_words`."""
    with words.open(encoding="utf-8", newline="") as file:
        rows = [*csv.DictReader(file)]
    tested = set(sorted({row["speaker"] for row in rows})[::_SPEAKERS_FOR_EACH_TESTED])
    counts = dict(Counter(row["label"] for row in rows if row["speaker"] not in tested).most_common(_LABELS))
    output.mkdir(parents=True, exist_ok=True)
    for name, is_test in (("train.csv", False), ("test.csv", True)):
        kept = [row for row in rows if row["label"] in counts and (row["speaker"] in tested) == is_test]
        write_csv(output / name, [[*rows[0]], *([*row.values()] for row in kept)])
        click.echo(f"{name} has {len(kept):,} clips.")


if __name__ == "__main__":
    main()
