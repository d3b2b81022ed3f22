"""Synthetic voices and a vocabulary, for the scripts that make the shipped models' extra clips."""

import io
import os
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import soundfile
from numpy.random import Generator

from ehtnn.audio.samples import Floats, convert
from ehtnn.inference.engines import import_onnxruntime

RATE = 16_000
PIPER_VOICES = [
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
    "en/en_US/john/medium/en_US-john-medium.onnx",
    "en/en_GB/cori/high/en_GB-cori-high.onnx",
]
ESPEAK_ACCENTS = ["en-us", "en-us", "en-gb", "en-gb-x-rp", "en-us-nyc", "en-029"]
ESPEAK_VARIANTS = [*(f"m{n}" for n in range(1, 8)), *(f"f{n}" for n in range(1, 6)), "klatt", "klatt2"]


def english_words() -> dict[str, str]:
    """Each word's phones, with the most frequent word first."""
    import pocketsphinx

    config = pocketsphinx.Config()
    sounds = dict(line.split(" ", 1) for line in Path(config["dict"]).read_text().splitlines())
    language = pocketsphinx.NGramModel(config, pocketsphinx.LogMath(), config["lm"])
    return {
        word: sounds[word] for word in sorted(filter(str.isalpha, sounds), key=lambda w: -language.prob([w]))
    }


def syllables(phones: str) -> int:
    return sum(phone[0] in "AEIOU" for phone in phones.split())


def espeak_voice(random: Generator) -> Callable[[str], Floats]:
    def say(word: str) -> Floats:
        voice = f"{random.choice(ESPEAK_ACCENTS)}+{random.choice(ESPEAK_VARIANTS)}"
        speed, pitch = str(random.integers(110, 180)), str(random.integers(25, 75))
        command = ["espeak-ng", "--stdout", "-v", voice, "-s", speed, "-p", pitch, word]
        wav = subprocess.run(command, capture_output=True, check=True).stdout
        samples, rate = soundfile.read(io.BytesIO(wav))
        return convert(samples, rate, RATE)

    return say


def piper_voices(random: Generator) -> Callable[[str], Floats]:
    import_onnxruntime()  # Before Piper does, so that its telemetry is off.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    download = partial(hf_hub_download, "rhasspy/piper-voices", token=False)
    voices = [PiperVoice.load(download(name), download(f"{name}.json")) for name in PIPER_VOICES]

    def say(word: str) -> Floats:
        voice = voices[random.choice(len(voices), p=[0.4, 0.45, 0.15])]  # The last is much the slowest.
        config = SynthesisConfig(length_scale=random.uniform(0.9, 1.3))
        chunk = next(iter(voice.synthesize(f"{word}.", config)))
        # Playing it at another rate gives a larger or smaller speaker.
        return convert(chunk.audio_float_array, round(chunk.sample_rate * random.uniform(0.85, 1.15)), RATE)

    return say
