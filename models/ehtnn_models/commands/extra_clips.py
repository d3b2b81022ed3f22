"""Makes the extra training clips of the `commands` model.

Three real words are too few to teach "any other word". This adds made-up words in the speakers' own
voices, pieces of running speech, synthetic words and non-speech sound, and lists them in a table
that `ehtnn train` reads. MODEL_CARD.md gives the commands.
"""

import csv
import io
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np
import soundfile
from tqdm import tqdm

from ehtnn.activity import levels_db
from ehtnn.audio import Floats, convert
from ehtnn.engines import import_onnxruntime
from ehtnn.files import audio_files, read_audio
from ehtnn.tree import SILENCE, UNKNOWN

RATE = 16_000
HOP = 320
# Each word's sound up to the middle of its vowel, and after it. Words that share a tag sound alike there.
HALVES = {
    "yes": ("ye", "es"), "no": ("no", "o"), "up": ("a", "ap"), "down": ("da", "n"), "left": ("le", "ft"),
    "right": ("ra", "it"), "on": ("a", "n"), "off": ("a", "ft"), "stop": ("sta", "ap"), "go": ("go", "o"),
    "bed": ("be", "ed"), "cat": ("ka", "at"), "happy": ("ha", "pi"),
}  # fmt: skip
COMMANDS = list(HALVES)[:10]
PIPER_VOICES = [
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "en/en_US/john/medium/en_US-john-medium.onnx",
    "en/en_GB/cori/high/en_GB-cori-high.onnx",
]
ESPEAK_ACCENTS = ["en-us", "en-us", "en-gb", "en-gb-x-rp", "en-us-nyc", "en-029"]
ESPEAK_VARIANTS = [*(f"m{n}" for n in range(1, 8)), *(f"f{n}" for n in range(1, 6)), "klatt", "klatt2"]
TEST_SOUND_FOLD = "3-"

Made = tuple[Floats, str, str]  # samples, label, speaker
Random = np.random.Generator


def label_of(word: str) -> str:
    return word if word in COMMANDS else UNKNOWN


def point_in_vowel(samples: Floats, fraction: float) -> int:
    loudness = 10 ** (levels_db(samples, RATE) / 10)
    loud = np.flatnonzero(loudness > 0.25 * loudness.max())
    return int((loud[0] + fraction * (loud[-1] - loud[0]) + 1) * HOP)


def splice(head: Floats, tail: Floats, fraction: float) -> Floats:
    """The start of one take and the end of another, faded across inside the vowel."""
    fade = np.sin(np.linspace(0, np.pi / 2, 3 * HOP, dtype=np.float32))
    head = np.pad(head, len(fade))[: point_in_vowel(head, fraction) + 3 * len(fade) // 2]
    tail = np.pad(tail, len(fade))[point_in_vowel(tail, fraction) + len(fade) // 2 :]
    ending, opening = head[-len(fade) :], tail[: len(fade)]
    gain = np.clip(ending.std() / (opening.std() + 1e-6), 0.3, 3)
    joint = ending * fade[::-1] + gain * opening * fade
    return np.concatenate([head[: -len(fade)], joint, gain * tail[len(fade) :]])


def made_up_words(words: Path, random: Random) -> Iterator[Made]:
    """Reversed and spliced takes. Two takes of one command keep its label, so a joint is no clue."""
    takes: dict[str, list[Path]] = defaultdict(list)
    for word in HALVES:
        for path in audio_files(words / word) if (words / word).is_dir() else []:
            takes[path.name.partition("_")[0]].append(path)
    speakers = sorted(speaker for speaker, paths in takes.items() if len(paths) > 1)
    while True:
        speaker = speakers[random.integers(len(speakers))]
        first, second = (takes[speaker][i] for i in random.choice(len(takes[speaker]), 2, replace=False))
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


def speech_pieces(speech: Path, random: Random) -> Iterator[Made]:
    """Word-sized pieces of sentences, cut at dips in loudness and laid on the recording's own room tone."""
    paths = audio_files(speech)
    for index in np.tile(random.permutation(len(paths)), 10):
        samples = read_audio(paths[index], RATE)
        levels = levels_db(samples, RATE)
        around = np.lib.stride_tricks.sliding_window_view(np.pad(levels, 4, "edge"), 9)
        dips = np.flatnonzero((levels == around.min(axis=1)) & (levels < around.max(axis=1) - 10))
        spans = [
            (start, end)
            for start in dips
            for end in dips
            if 12 <= end - start <= 28 and np.median(levels[start:end]) > levels.max() - 15
        ]
        quietest = int(np.convolve(levels, np.ones(10), "valid").argmin()) * HOP
        tone = samples[quietest : quietest + 10 * HOP]
        for start, end in (spans[i] for i in random.permutation(len(spans))[:3]):
            piece = samples[(start + 1) * HOP : (end + 1) * HOP]
            ramp = np.arange(len(piece), dtype=np.float32)
            clip = np.resize(np.concatenate([tone, tone[::-1]]), RATE)
            offset = (RATE - len(piece)) // 2
            clip[offset : offset + len(piece)] += piece * np.minimum(
                1, np.minimum(ramp / 240, ramp[::-1] / 960)
            )
            yield clip, UNKNOWN, paths[index].stem


def common_words(count: int) -> list[str]:
    """The most frequent English words of one syllable that hold no command's sounds."""
    import pocketsphinx

    config = pocketsphinx.Config()
    sounds = dict(line.split(" ", 1) for line in Path(config["dict"]).read_text().splitlines())
    language = pocketsphinx.NGramModel(config, pocketsphinx.LogMath(), config["lm"])
    commands = [f" {phones} " for word, phones in sounds.items() if word.partition("(")[0] in COMMANDS]
    words = [
        word
        for word, phones in sounds.items()
        if word.isalpha()
        and sum(phone[0] in "AEIOU" for phone in phones.split()) == 1
        and not any(command in f" {phones} " for command in commands)
    ]
    return sorted(words, key=lambda word: -language.prob([word]))[:count]


def espeak_voice(random: Random) -> Callable[[str], Floats]:
    def say(word: str) -> Floats:
        voice = f"{random.choice(ESPEAK_ACCENTS)}+{random.choice(ESPEAK_VARIANTS)}"
        speed, pitch = str(random.integers(110, 180)), str(random.integers(25, 75))
        command = ["espeak-ng", "--stdout", "-v", voice, "-s", speed, "-p", pitch, word]
        wav = subprocess.run(command, capture_output=True, check=True).stdout
        samples, rate = soundfile.read(io.BytesIO(wav))
        return convert(samples, rate, RATE)

    return say


def piper_voices(random: Random) -> Callable[[str], Floats]:
    import_onnxruntime()  # Before Piper does, so that its telemetry is off.
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    download = partial(hf_hub_download, "rhasspy/piper-voices")
    voices = [PiperVoice.load(download(name), download(f"{name}.json")) for name in PIPER_VOICES]

    def say(word: str) -> Floats:
        voice = voices[random.choice(len(voices), p=[0.4, 0.45, 0.15])]  # The last is much the slowest.
        config = SynthesisConfig(length_scale=random.uniform(0.9, 1.3))
        chunk = next(iter(voice.synthesize(f"{word}.", config)))
        # Playing it at another rate gives a larger or smaller speaker.
        return convert(chunk.audio_float_array, round(chunk.sample_rate * random.uniform(0.85, 1.15)), RATE)

    return say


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
@click.option("--speech", type=Path, required=True, help="Folder of read sentences.")
@click.option("--sounds", type=Path, required=True, help="ESC-10 folder; fold 3 is left out.")
@click.option("-o", "--output", type=Path, required=True)
def main(words: Path, speech: Path, sounds: Path, output: Path) -> None:
    """Write the extra clips and OUTPUT/clips.csv."""
    random = np.random.default_rng(0)
    sources = {
        "made-up": islice(made_up_words(words, random), 14_000),
        "pieces": islice(speech_pieces(speech, random), 2_500),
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
