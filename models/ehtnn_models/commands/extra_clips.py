"""Makes the extra training clips of the `commands` model.

Three real words are too few to teach "any other word". This adds made-up words in the speakers' own
voices, synthetic words and non-speech sound, and lists them in a table that `ehtnn train` reads.
MODEL_CARD.md gives the commands.
"""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import click
import numpy as np
import soundfile
from tqdm import tqdm

from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats
from ehtnn.tree import SILENCE, UNKNOWN
from ehtnn_models.voices import RATE, english_words, espeak_voice, piper_voices, syllables
from ehtnn_trainer.augment.splicing import splice

# Each word's sound up to the middle of its vowel, and after it. Words that share a tag sound alike there.
HALVES = {
    "yes": ("ye", "es"), "no": ("no", "o"), "up": ("a", "ap"), "down": ("da", "n"), "left": ("le", "ft"),
    "right": ("ra", "it"), "on": ("a", "n"), "off": ("a", "ft"), "stop": ("sta", "ap"), "go": ("go", "o"),
    "bed": ("be", "ed"), "cat": ("ka", "at"), "happy": ("ha", "pi"),
}  # fmt: skip
COMMANDS = list(HALVES)[:10]
TEST_SOUND_FOLD = "3-"

Made = tuple[Floats, str, str]  # samples, label, speaker
Random = np.random.Generator


def label_of(word: str) -> str:
    return word if word in COMMANDS else UNKNOWN


def made_up_words(words: Path, random: Random) -> Iterator[Made]:
    """Reversed and spliced recordings. Two of one command keep its label, so a joint is no clue."""
    recordings: dict[str, list[Path]] = defaultdict(list)
    for word in HALVES:
        for path in audio_files(words / word) if (words / word).is_dir() else []:
            recordings[path.name.partition("_")[0]].append(path)
    speakers = sorted(speaker for speaker, paths in recordings.items() if len(paths) > 1)
    while True:
        speaker = speakers[random.integers(len(speakers))]
        first, second = (
            recordings[speaker][i] for i in random.choice(len(recordings[speaker]), 2, replace=False)
        )
        a, b = first.parent.name, second.parent.name
        head, tail = read_audio(first, RATE), read_audio(second, RATE)
        kind, at = random.random(), random.uniform(0.15, 0.6)
        if kind < 0.12:
            yield head[::-1], UNKNOWN, speaker
        elif kind < 0.27 and HALVES[b][0] != "a":
            yield splice(head, tail[::-1], at), UNKNOWN, speaker
        elif kind < 0.42 and HALVES[a][1] != "o":
            yield splice(head[::-1], tail, at), UNKNOWN, speaker
        elif a == b:
            yield splice(head, tail, at), label_of(a), speaker
        elif (HALVES[a][0], HALVES[b][1]) not in HALVES.values():
            yield splice(head, tail, at), UNKNOWN, speaker


def common_words(count: int) -> list[str]:
    """The most frequent English words of one syllable that hold no command's sounds."""
    words = english_words()
    commands = [f" {words[command]} " for command in COMMANDS] + [" AO N "]  # "on" is said in two ways.
    return [
        word
        for word, phones in words.items()
        if syllables(phones) == 1 and not any(command in f" {phones} " for command in commands)
    ][:count]


def synthetic_words(say: Callable[[str], Floats], random: Random) -> Iterator[Made]:
    """Common words, and the commands too, so that a synthetic voice is no clue."""
    words = common_words(1_000)
    while True:
        word = str(random.choice(COMMANDS if random.random() < 0.25 else words))
        yield np.pad(say(word), RATE // 4), label_of(word), ""


def other_sounds(sounds: Path) -> Iterator[Made]:
    for path in audio_files(sounds):
        if not path.name.startswith(TEST_SOUND_FOLD):
            yield read_audio(path, RATE), SILENCE, path.name.split("-")[1]


@click.command()
@click.option("--words", type=Path, required=True, help="Speech Commands training folder.")
@click.option("--sounds", type=Path, required=True, help="ESC-10 folder; fold 3 is left out.")
@click.option("-o", "--output", type=Path, required=True)
def main(words: Path, sounds: Path, output: Path) -> None:
    """Write the extra clips and OUTPUT/clips.csv."""
    random = np.random.default_rng(0)
    sources = {
        "made-up": islice(made_up_words(words, random), 14_000),
        "espeak": islice(synthetic_words(espeak_voice(random), random), 1_500),
        "piper": islice(synthetic_words(piper_voices(random), random), 2_500),
        "sounds": other_sounds(sounds),
    }
    rows = [("path", "label", "speaker")]
    for kind, clips in sources.items():
        (output / kind).mkdir(parents=True)
        for index, (samples, label, speaker) in enumerate(tqdm(clips, kind)):
            name = f"{kind}/{index}.flac"
            soundfile.write(output / name, samples / max(1, np.abs(samples).max()), RATE)
            rows.append((name, label, speaker))
    with (output / "clips.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main()
