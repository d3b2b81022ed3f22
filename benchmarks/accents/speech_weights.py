"""Fits the weights in `ehtnn/spotting/speech.py` to the shipped trunk. It needs espeak-ng."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.common.audio import RATE
from ehtnn.audio.files import read_audio
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import Floats, faded
from ehtnn.creating.scenes import pink_noise
from ehtnn.inference.crops import loudest_window
from ehtnn.model import shipped_trunk
from ehtnn.spotting.speech import BLOCK_SECONDS, phone_posteriors, speech_cues
from ehtnn.text import table
from ehtnn_models.voices import ESPEAK_VARIANTS

_LANGUAGES = ("ar", "cmn", "de", "es", "fi", "fr", "hi", "it", "ko", "pl", "pt", "ru", "sv", "tr", "vi")
_COUNT, _EXCERPTS = 200, 10
_random = np.random.default_rng(0)


def _some(folder: Path, pattern: str = "*") -> list[Floats]:
    files = [file for file in audio_files(folder) if file.match(pattern)]
    return [read_audio(files[i], RATE) for i in _random.permutation(len(files))[:_COUNT]]


def _numeral() -> Floats:
    voice = f"{_random.choice(_LANGUAGES)}+{_random.choice(ESPEAK_VARIANTS)}"
    command = ["espeak-ng", "--stdout", "-v", voice, "-s", "150", str(_random.integers(13))]
    return read_audio(subprocess.run(command, capture_output=True, check=True).stdout, RATE)


def _beep() -> Floats:
    """Or a whistle, a hum or a chime."""
    time = np.arange(int(RATE * _random.uniform(0.15, 1.2))) / RATE
    pitch = 150 * 25 ** _random.random() * (1 + _random.choice([0, 0, 0.3, -0.2]) * time)
    harmonics = np.arange(1, _random.choice([2, 2, 4, 9]))[:, None]
    waves = np.sin(harmonics * 2 * np.pi * np.cumsum(pitch) / RATE) * (harmonics * pitch < RATE / 2)
    wave = (waves / harmonics ** _random.uniform(1, 3)).sum(axis=0) * np.exp(
        -time * _random.choice([0, 0, 5])
    )
    return _in_noise(np.pad(faded(0.2 * wave.astype(np.float32), RATE // 100), RATE // 4), 25, 60)


def _tune(notes: int) -> Floats:
    return np.concatenate([_beep()[RATE // 5 : RATE // 2] for _ in range(notes)])


def _in_noise(samples: Floats, least_snr_db: float, most_snr_db: float) -> Floats:
    noise = pink_noise(len(samples) // RATE + 1, RATE, _random)[: len(samples)]
    gain = samples.std() / noise.std() * 10 ** (-_random.uniform(least_snr_db, most_snr_db) / 20)
    return samples + np.float32(gain) * noise


def _groups(data: Path) -> Iterator[tuple[str, bool, list[Floats]]]:
    words, sentences = _some(data / "commands/train", "[!_]*/*"), _some(data / "speech/train")
    sounds = _some(data / "sounds", "[12]*")
    yield "words", True, words
    yield "sentences", True, sentences
    yield "both in noise", True, [_in_noise(x, 3, 15) for x in (words + sentences)[::2]]
    yield "synthetic numerals", True, [_numeral() for _ in range(2 * _COUNT)]
    yield "sounds", False, sounds
    yield "their loudest seconds", False, [loudest_window(x, RATE, RATE) for x in sounds]
    excerpts = (part for x in _some(data / "noise") for part in np.array_split(x, _EXCERPTS))
    yield (
        "music and machines",
        False,
        [part[: _random.integers(3, BLOCK_SECONDS + 1) * RATE] for part in excerpts],
    )
    yield "synthetic beeps", False, [_beep() for _ in range(_COUNT // 2)]
    yield "synthetic tunes", False, [_tune(notes) for notes in (2, 3, 5, 8, 16) * 10]


@click.command()
@click.argument("data", type=Path)
def main(data: Path) -> None:
    cues, truth = {}, []
    for name, is_speech, clips in _groups(data):
        blocks = [clip[: BLOCK_SECONDS * RATE] for clip in clips]
        cues[name] = [speech_cues(phone_posteriors(shipped_trunk(), x), x, RATE) for x in blocks]
        truth += [is_speech] * len(clips)
    model = LogisticRegression(C=3, fit_intercept=False, class_weight="balanced", max_iter=1_000)
    model.fit(np.concatenate([*cues.values()]), truth)
    rows = [[name, len(each), f"{model.predict(each).mean():.1%}"] for name, each in cues.items()]
    click.echo(table([["audio", "clips", "taken for speech"], *rows]))
    click.echo(f"Weights: {model.coef_[0].round(2).tolist()}")


if __name__ == "__main__":
    main()
