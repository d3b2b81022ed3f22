"""Two named speakers train on eight recordings of each word, and each is scored on their others.

WORDS has a folder for each word, with files named SPEAKER_NO_TAKE.
"""

from pathlib import Path

import click
import numpy as np

import ehtnn
from benchmarks.common.tables import write_table
from ehtnn.audio.finding import audio_files
from ehtnn.text import table
from ehtnn_trainer import train

_TAKES = 8


@click.command()
@click.argument("words", type=Path)
@click.option("-o", "--output", type=Path, required=True, help="For the runs. Finished ones are used again.")
@click.option("--first", default=0, show_default=True, help="The first household's number.")
@click.option("--households", default=3, show_default=True)
@click.option("--labels", default=10, show_default=True, help="How many words each household draws.")
def main(words: Path, output: Path, first: int, households: int, labels: int) -> None:
    files = audio_files(words)
    speakers = sorted({file.name.partition("_")[0] for file in files})
    rows = []
    for number in range(first, first + households):
        drawn = np.random.default_rng(number).permutation(sorted({x.parent.name for x in files}))[:labels]
        takes = {
            speaker: [[x for x in files if x.match(f"{word}/{speaker}_*")] for word in drawn]
            for speaker in speakers[2 * number : 2 * number + 2]
        }
        if not (run := output / f"household{number}").exists():
            given = [file for each in takes.values() for said in each for file in said[:_TAKES]]
            train(write_table(run.with_suffix(".csv"), given), run)
        model = ehtnn.load(run)
        for speaker, each in takes.items():
            found = [(x.parent.name, model.classify(x).label) for said in each for x in said[_TAKES:]]
            wrong = [f"{label} as {answer}" for label, answer in found if answer != label]
            rows.append([number, speaker, len(found), f"{1 - len(wrong) / len(found):.0%}", ", ".join(wrong)])
    click.echo(table([["household", "speaker", "clips", "accuracy", "mistakes"], *rows]))


if __name__ == "__main__":
    main()
