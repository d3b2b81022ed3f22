"""Makes the extra training clips of the `commands` model.

Three real words are too few to teach "any other word". This adds real words cut from sentences, made-up
words in the speakers' own voices, synthetic words, sentences and non-speech sound, and lists them in a table
that `ehtnn train` reads. MODEL_CARD.md gives the commands.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

import click
import numpy as np
import soundfile
from tqdm import tqdm

from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats, faded
from ehtnn.corpora import read_corpus
from ehtnn.creating.pronouncing import Pronouncer
from ehtnn.tree import SILENCE, UNKNOWN
from ehtnn_models.voices import RATE, english_words, espeak_voice, piper_voices, syllables
from ehtnn_trainer.augment.splicing import splice
from ehtnn_trainer.pretraining.data.transcripts import Utterance, read_transcripts
from ehtnn_trainer.pretraining.phone_errors import edit_distance

# Each word's sound up to the middle of its vowel, and after it. Words that share a tag sound alike there.
HALVES = {
    "yes": ("ye", "es"), "no": ("no", "o"), "up": ("a", "ap"), "down": ("da", "n"), "left": ("le", "ft"),
    "right": ("ra", "it"), "on": ("a", "n"), "off": ("a", "ft"), "stop": ("sta", "ap"), "go": ("go", "o"),
    "bed": ("be", "ed"), "cat": ("ka", "at"), "happy": ("ha", "pi"),
}  # fmt: skip
COMMANDS = list(HALVES)[:10]
TEST_SOUND_FOLD = "3-"
_CUT_OTHERS, _CUT_COMMANDS, _SENTENCES = 11_000, 1_000, 500
_CUT_SECONDS = (0.22, 0.85)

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


def cut_words(table: Path, random: Random) -> Iterator[Made]:
    """Words from sentences, near misses above all. Commands are cut too, so that a cut is no clue."""
    clips = [
        x for x in read_corpus(table).clips if x.span and _CUT_SECONDS[0] <= np.ptp(x.span) <= _CUT_SECONDS[1]
    ]
    counts, pronouncer = Counter(clip.label for clip in clips), Pronouncer()
    sounds = {word: pronouncer.phrase(word) for word in [*counts, *COMMANDS]}
    commands = [said for command in COMMANDS for said in sounds[command]]

    def interest(word: str) -> float:
        """None for a homophone, which is a spoken command. A frequent word does not crowd out the rest."""
        distance = min(edit_distance(a, b) for a in sounds[word] for b in commands)
        return distance and 1 / (distance**2 * counts[word] ** 0.4)

    interests = {word: interest(word) for word in counts}
    # A long cut is stressed or comes before a pause, and so is most like a word that is said alone.
    fullness = np.array([min(np.ptp(clip.span or 0), 0.5) ** 3 for clip in clips])
    chosen: list[int] = []
    for count, weights in (
        (_CUT_OTHERS, fullness * [interests[clip.label] for clip in clips]),
        (_CUT_COMMANDS, fullness * [(clip.label in COMMANDS) / counts[clip.label] for clip in clips]),
    ):
        chosen += [*random.choice(len(clips), count, replace=False, p=weights / weights.sum())]
    for file, own in groupby((clips[index] for index in sorted(chosen)), lambda clip: clip.file):
        samples = read_audio(file, RATE)
        for clip in own:
            word = faded(samples[clip.within(len(samples), RATE)], random.uniform(0.01, 0.04) * RATE)
            alone = np.pad(word, (RATE - len(word)) // 2)
            hiss = random.standard_normal(len(alone), np.float32) * 10 ** random.uniform(-2.7, -1.7)
            yield alone + word.std() * hiss, label_of(clip.label), str(clip.group)


def sentences(speech: Sequence[Path], random: Random) -> list[Utterance]:
    """Those that hold no command."""
    command = re.compile(rf"\b({'|'.join(COMMANDS)}|know|write)\b", re.IGNORECASE)
    found = [
        x for source in speech for x in read_transcripts(source) if not x.span and not command.search(x.text)
    ]
    return [found[index] for index in random.permutation(len(found))[:_SENTENCES]]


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
    """Common words, and above all the commands, so that a synthetic voice is no clue."""
    words = common_words(1_000)
    while True:
        word = str(random.choice(COMMANDS if random.random() < 0.6 else words))
        yield np.pad(say(word), RATE // 4), label_of(word), ""


def other_sounds(sounds: Path) -> Iterator[Made]:
    for path in audio_files(sounds):
        if not path.name.startswith(TEST_SOUND_FOLD):
            yield read_audio(path, RATE), SILENCE, path.name.split("-")[1]


@click.command()
@click.option("--words", type=Path, required=True, help="Speech Commands training folder.")
@click.option("--cuts", type=Path, required=True, help="The table from ehtnn_models.trunk.cut_words.")
@click.option("--speech", type=Path, multiple=True, required=True, help="Transcribed speech.")
@click.option("--sounds", type=Path, required=True, help="ESC-10 folder; fold 3 is left out.")
@click.option("-o", "--output", type=Path, required=True)
def main(words: Path, cuts: Path, speech: tuple[Path, ...], sounds: Path, output: Path) -> None:
    """Write the extra clips and OUTPUT/clips.csv."""
    random = np.random.default_rng(0)
    sources = {
        "espeak": islice(synthetic_words(espeak_voice(random), random), 500),
        "piper": islice(synthetic_words(piper_voices(random), random), 250),
        "made-up": islice(made_up_words(words, random), 5_000),
        "cut": cut_words(cuts, random),
        "sounds": other_sounds(sounds),
    }
    rows = [("path", "label", "speaker")]
    rows += [(str(item.path.absolute()), UNKNOWN, item.speaker) for item in sentences(speech, random)]
    for kind, clips in sources.items():
        (output / kind).mkdir(parents=True)
        for index, (samples, label, speaker) in enumerate(tqdm(clips, kind, disable=None)):
            name = f"{kind}/{index}.wav"
            soundfile.write(output / name, samples / max(1, np.abs(samples).max()), RATE)
            rows.append((name, label, speaker))
    with (output / "clips.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)


if __name__ == "__main__":
    main()
