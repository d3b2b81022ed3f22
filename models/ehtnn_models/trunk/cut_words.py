"""Lists the words of transcribed speech, with their spans, in a table that `ehtnn train` reads."""

import csv
from collections.abc import Iterator
from pathlib import Path

import click
from tqdm import tqdm

from ehtnn.audio.files import read_audio
from ehtnn.creating.pronouncing import PHONES, Pronouncer
from ehtnn.errors import UsageError
from ehtnn.model import shipped_trunk
from ehtnn_trainer.pretraining.alignment import align_words
from ehtnn_trainer.pretraining.data.transcripts import Utterance, read_transcripts

_SHORTEST_SECONDS = 0.15
_LOWEST_SCORE = -2.0


def rows_of(utterance: Utterance, pronouncer: Pronouncer) -> Iterator[tuple[Path, str, str, str, str]]:
    """Those words that the trunk recognises well enough for their spans to be trusted."""
    trunk = shipped_trunk()
    try:
        words = pronouncer.words(utterance.text)
    except UsageError:
        return
    rate, (origin, end) = trunk.frontend.sample_rate, utterance.span or (0.0, None)
    samples = read_audio(utterance.path, rate)[round(origin * rate) : end and round(end * rate)]
    phones = [[PHONES.index(phone) + 1 for phone in word.pronunciations[0]] for word in words]
    for word, found in zip(words, align_words(trunk, samples, phones), strict=False):
        if found.end - found.start >= _SHORTEST_SECONDS and found.score >= _LOWEST_SCORE:
            span = f"{origin + found.start:.2f}", f"{origin + found.end:.2f}"
            yield utterance.path.absolute(), *span, word.text.lower(), utterance.speaker


@click.command()
@click.argument("data", type=Path, nargs=-1, required=True)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True)
def main(data: tuple[Path, ...], output: Path) -> None:
    """Write a table of path, start, end, label and speaker. DATA is as for `ehtnn pretrain`."""
    pronouncer, utterances = Pronouncer(), [item for source in data for item in read_transcripts(source)]
    with output.open("x", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["path", "start", "end", "label", "speaker"])
        for utterance in tqdm(utterances, disable=None):
            table.writerows(rows_of(utterance, pronouncer))


if __name__ == "__main__":
    main()
