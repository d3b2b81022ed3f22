"""Splits a folder of phrases as a user's own few takes, and other takes to score with."""

from pathlib import Path

import click
import numpy as np

from ehtnn.corpora import read_corpus
from ehtnn_trainer.spreadsheet import write_csv

_TEST_SHARE = 0.6


@click.command()
@click.argument("phrases", type=Path)
@click.option("--takes", default=15, show_default=True, help="Of each phrase, to train on.")
@click.option("-o", "--output", type=Path, required=True)
def main(phrases: Path, takes: int, output: Path) -> None:
    """Write train.csv, validation.csv and test.csv. The test is the same whatever --takes is."""
    clips, random = read_corpus(phrases).clips, np.random.default_rng(0)
    tables: dict[str, list[tuple[str, str]]] = {"train": [], "validation": [], "test": []}
    for label in sorted({clip.label for clip in clips}):
        own = [(str(clip.file.resolve()), label) for clip in clips if clip.label == label]
        rows, first_test = [own[i] for i in random.permutation(len(own))], round((1 - _TEST_SHARE) * len(own))
        tables["train"] += rows[: min(takes, first_test)]
        tables["validation"] += rows[takes:first_test]
        tables["test"] += rows[first_test:]
    output.mkdir(parents=True)
    for name, rows in tables.items():
        write_csv(output / f"{name}.csv", [("path", "label"), *rows])


if __name__ == "__main__":
    main()
