"""What a stream reports: commands spliced into noise, and false accepts on audio that holds none."""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np

import ehtnn
from ehtnn.activity import speech_span
from ehtnn.audio import Floats
from ehtnn.files import audio_files, read_audio
from ehtnn.terminal import table
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.corpora import read_corpus

RATE = 16_000
_SLOT_SECONDS = 3
_NOISE_RMS = 0.01


def pink_noise(size: int, random: np.random.Generator) -> Floats:
    spectrum = np.fft.rfft(random.standard_normal(size))
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    noise = np.fft.irfft(spectrum * (hertz >= 50) / np.sqrt(np.maximum(hertz, 50)), size)
    return (_NOISE_RMS * noise / noise.std()).astype(np.float32)


def in_noise(word: Floats, random: np.random.Generator) -> Floats:
    """One slot of synthetic pink noise, with the word 10 to 20 dB above it."""
    slot, (start, end) = pink_noise(_SLOT_SECONDS * RATE, random), speech_span(word, RATE)
    gain = _NOISE_RMS * 10 ** (random.uniform(10, 20) / 20) / (word[start:end].std() + 1e-9)
    at = RATE + random.integers(RATE // 10)
    slot[at : at + len(word)] += gain * word
    return slot


def events_in(model: ehtnn.Model, sounds: Iterable[Floats]) -> list[ehtnn.Event]:
    stream = model.stream(sample_rate=RATE, min_confidence=0)
    return [event for samples in sounds for event in stream.feed(samples)] + stream.flush()


@click.command()
@click.argument("data", type=Path)
@click.option("--negatives", type=Path, required=True, help="A folder of audio with no command in it.")
@click.option("--model", "name", default="commands", show_default=True)
@click.option("--threshold", "thresholds", type=float, multiple=True, help="The default is the model's.")
def main(data: Path, negatives: Path, name: str, thresholds: tuple[float, ...]) -> None:
    """DATA holds labelled one-second clips of the model's commands."""
    model, random = ehtnn.load(name), np.random.default_rng(0)
    clips = [clip for clip in read_corpus(data).clips if clip.label not in RESERVED_LABELS]
    spoken = events_in(model, (in_noise(read_audio(clip.file, RATE)[:RATE], random) for clip in clips))
    other = [read_audio(path, RATE) for path in audio_files(negatives)]
    hours, false = sum(map(len, other)) / RATE / 3_600, events_in(model, other)
    rows = [["threshold", "once and right", "wrong label", "false accepts", "an hour"]]
    for threshold in thresholds or [model.manifest.mode.min_confidence]:
        slots: list[list[str]] = [[] for _ in clips]
        for event in spoken:
            if event.confidence >= threshold:
                slots[int(event.start // _SLOT_SECONDS)].append(event.label)
        right = np.mean([heard == [clip.label] for heard, clip in zip(slots, clips, strict=True)])
        wrong = np.mean([bool(set(heard) - {clip.label}) for heard, clip in zip(slots, clips, strict=True)])
        accepts = sum(event.confidence >= threshold for event in false)
        rows.append(
            [f"{threshold:g}", f"{right:.1%}", f"{wrong:.1%}", str(accepts), f"{accepts / hours:.1f}"]
        )
    click.echo(f"{len(clips)} commands, {hours:.2f} hours of negatives\n{table(rows)}")


if __name__ == "__main__":
    main()
