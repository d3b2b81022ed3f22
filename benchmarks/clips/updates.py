"""`update` with a new label, against the run before it and against a fresh run on the same clips.

COMMANDS is Speech Commands, in the folders train and test.
"""

from pathlib import Path

import click
import numpy as np

import ehtnn
from benchmarks.common.tables import write_table
from ehtnn.audio.finding import audio_files
from ehtnn.text import table
from ehtnn_trainer import Recipe, evaluate, train, update

_OLD, _NEW = ("yes", "no", "stop"), "go"  # The new word is much like an old one.
_CLIPS_A_LABEL = {"small": 15, "large": 600}


def _recalls(run: Path, test: Path) -> dict[str, float]:
    classes = evaluate(ehtnn.load(run), test).scores.classes
    return {label: 100 * scores.recall for label, scores in classes.items() if label in (*_OLD, _NEW)}


def _row(commands: Path, folder: Path, size: str, seed: int, family: str | None) -> list[object]:
    random, recipe = np.random.default_rng(seed), Recipe(seed=seed, family=family)

    def drawn(name: str, *labels: str) -> Path:
        files = [audio_files(commands / "train" / label) for label in labels]
        chosen = [each[i] for each in files for i in random.permutation(len(each))[: _CLIPS_A_LABEL[size]]]
        return write_table(folder / f"{name}.csv", chosen)

    old, new = drawn("old", *_OLD), drawn("new", _NEW)
    scored = [file for label in (*_OLD, _NEW) for file in audio_files(commands / "test" / label)]
    test = write_table(folder / "test.csv", scored)
    runs = [folder / name for name in ("before", "updated", "fresh")]
    if not (runs[2] / "model").exists():
        train(old, runs[0], recipe, overwrite=True)
        update(runs[0], runs[1], new, overwrite=True)
        train([old, new], runs[2], recipe, overwrite=True)
    before, updated, fresh = (_recalls(run, test) for run in runs)
    means = (f"{np.mean([*each.values()]):.1f}" for each in (fresh, updated))
    return [size, seed, *means, *(f"{before[x]:.1f} to {updated[x]:.1f}" for x in _OLD)]


@click.command()
@click.argument("commands", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="For the runs. Finished ones are used again.")
@click.option(
    "--size", "sizes", type=click.Choice([*_CLIPS_A_LABEL]), multiple=True, default=[*_CLIPS_A_LABEL]
)
@click.option("--seeds", default=3, show_default=True)
@click.option("--family", help="The default is what `train` chooses.")
def main(commands: Path, output: Path, sizes: tuple[str, ...], seeds: int, family: str | None) -> None:
    rows = [
        _row(commands, output / f"{size}{seed}", size, seed, family)
        for size in sizes
        for seed in range(seeds)
    ]
    click.echo(table([["run", "seed", "fresh: mean recall, %", "updated", *_OLD], *rows]))


if __name__ == "__main__":
    main()
