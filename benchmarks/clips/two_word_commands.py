"""Splices two-word commands from single words, to compare ways of learning several label columns."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import click
import numpy as np
import soundfile

from benchmarks.common.audio import RATE
from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats
from ehtnn.corpora import read_corpus
from ehtnn.inference.vad import speech_span
from ehtnn_trainer.papers.comparison.results import write_csv

ACTIONS = ("go", "stop", "on", "off")
OBJECTS = ("up", "down", "left", "right")
# Each word is in one of these, and in three pairs that training does have.
NEW_PAIRS = tuple(zip(ACTIONS, OBJECTS, strict=True))
_GAP_SECONDS = (0.0, 0.3)
_EDGE = RATE // 25  # Kept around a word, for its faint consonants.


def splice(first: Floats, second: Floats, random: np.random.Generator) -> Floats:
    """The recordings overlap in their room sound, so that the gap is never digital silence."""
    end, start = speech_span(first, RATE)[1], speech_span(second, RATE)[0]
    gap = 2 * _EDGE + round(RATE * random.uniform(*_GAP_SECONDS))
    head, tail = first[: end + gap - _EDGE // 2], second[max(0, start - gap + _EDGE // 2) :]
    at = max(0, end + gap - min(start, gap - _EDGE // 2))
    spliced = np.zeros(max(len(head), at + len(tail)), np.float32)
    spliced[: len(head)] += head * np.minimum(1, np.arange(len(head))[::-1] / (_EDGE // 2))
    spliced[at : at + len(tail)] += tail * np.minimum(1, np.arange(len(tail)) / (_EDGE // 2))
    return np.clip(spliced, -1, 1)


def write_table(words: Path, table: Path, pairs: Sequence[tuple[str, str]], most_a_pair: int) -> None:
    random, folder = np.random.default_rng(0), table.with_suffix("")
    recordings: dict[tuple[str | None, str], list[Path]] = defaultdict(list)
    for clip in read_corpus(words).clips:
        recordings[clip.group, clip.label].append(clip.file)
    speakers = sorted({speaker for speaker, _ in recordings if speaker})
    rows: list[Sequence[object]] = [("path", "action", "object", "speaker", "pair")]
    folder.mkdir(parents=True)
    for pair in pairs:
        able = [speaker for speaker in speakers if all((speaker, word) in recordings for word in pair)]
        for speaker in random.permutation(able)[:most_a_pair]:
            chosen = (
                recordings[speaker, word][random.integers(len(recordings[speaker, word]))] for word in pair
            )
            first, second = (read_audio(file, RATE) for file in chosen)
            name = f"{folder.name}/{len(rows)}.flac"
            soundfile.write(table.parent / name, splice(first, second, random), RATE)
            rows.append((name, *pair, speaker, "new" if pair in NEW_PAIRS else "seen"))
    write_csv(table, rows)


@click.command()
@click.argument("training_words", type=Path)
@click.argument("test_words", type=Path)
@click.option("-o", "--output", type=Path, required=True)
def main(training_words: Path, test_words: Path, output: Path) -> None:
    """Write OUTPUT/train.csv and OUTPUT/test.csv from two Speech Commands folders with different speakers.

    Both words of a command are one speaker's. Four of the sixteen pairs are only in the test.
    """
    pairs = list(product(ACTIONS, OBJECTS))
    write_table(training_words, output / "train.csv", [pair for pair in pairs if pair not in NEW_PAIRS], 80)
    write_table(test_words, output / "test.csv", pairs, 60)


if __name__ == "__main__":
    main()
