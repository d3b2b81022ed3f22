"""One second of samples to a label: a bundle against MLPerf Tiny's int8 DS-CNN with its own features.

Both get the same clips, in alternating rounds of one process, and are timed in CPU time.
"""

import platform
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean, median

import click
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from threadpoolctl import threadpool_limits

import ehtnn
from ehtnn.audio import Floats
from ehtnn.files import read_audio
from ehtnn.terminal import table
from ehtnn_trainer.corpora import read_corpus

RATE = 16_000
_BATCH = 100


class DsCnn:
    """The reference model, with features written apart from ours but with every trick that ours use."""

    LABELS = ("down", "go", "left", "no", "off", "on", "right", "stop", "up", "yes", "_silence_", "_unknown_")

    def __init__(self, path: Path) -> None:
        self._interpreter = Interpreter(model_path=str(path), num_threads=1)
        self._interpreter.allocate_tensors()
        (source,), (result,) = self._interpreter.get_input_details(), self._interpreter.get_output_details()
        self._input, self._output = source["index"], result["index"]
        scale, self._zero = source["quantization"]
        self._samples = np.zeros(RATE, np.float32)
        self._frames = np.lib.stride_tricks.sliding_window_view(self._samples, 480)[::320]
        self._padded = np.zeros((49, 512), np.float32)
        self._window = np.hanning(481)[:-1].astype(np.float32)
        # Its bands end at 4 kHz, so only the lower half of the spectrum is used.
        mels = np.log1p(np.fft.rfftfreq(512, 1 / RATE)[:129, None] / 700)
        edges = np.linspace(np.log1p(20 / 700), np.log1p(4_000 / 700), 42)
        triangles = np.maximum(0, 1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]))
        self._mel = (512 * triangles).astype(np.float32)
        cosines = np.cos(np.pi * (np.arange(40)[:, None] + 0.5) * np.arange(10) / 40)
        self._dct = (2 * cosines / np.sqrt(80) / scale).astype(np.float32)

    def __call__(self, samples: Floats) -> str:
        np.multiply(samples, 1 / (samples.max() or 1), out=self._samples)
        np.multiply(self._frames, self._window, out=self._padded[:, :480])
        magnitude = np.abs(np.fft.rfft(self._padded, norm="forward")[:, :129])
        features = np.log(magnitude @ self._mel + np.float32(1e-6)) @ self._dct + self._zero
        quantised = np.rint(features, out=features).clip(-128, 127).astype(np.int8)
        self._interpreter.set_tensor(self._input, quantised[None, :, :, None])
        self._interpreter.invoke()
        return self.LABELS[self._interpreter.get_tensor(self._output).argmax()]


def _label(model: ehtnn.Model, samples: Floats) -> str:
    return model.classify(samples, sample_rate=RATE).label


@click.command()
@click.argument("data", type=Path)
@click.option("--ds-cnn", type=Path, required=True, help="kws_ref_model.tflite from mlcommons/tiny.")
@click.option("--model", default="commands", show_default=True)
@click.option("--rounds", default=7, show_default=True)
def main(data: Path, ds_cnn: Path, model: str, rounds: int) -> None:
    """Race on the twelve-class clips in DATA. Only spoken commands are timed: they take our longest path."""
    clips = read_corpus(data).clips
    sounds = [read_audio(clip.file, RATE)[:RATE] for clip in clips]
    sounds = [np.pad(samples, (0, RATE - len(samples))) for samples in sounds]
    spoken = [samples for samples, clip in zip(sounds, clips, strict=True) if not clip.label.startswith("_")]
    racers: dict[str, Callable[[Floats], str]] = {"DS-CNN, litert": DsCnn(ds_cnn)}
    for engine in ("litert", "onnx"):
        racers[f"ehtnn, {engine}"] = partial(_label, ehtnn.load(model, engine=engine))
    times: dict[str, list[float]] = {name: [] for name in racers}
    with threadpool_limits(1):
        labels = {name: [racer(samples) for samples in sounds] for name, racer in racers.items()}
        for start in [*range(0, len(spoken), _BATCH)] * rounds:
            batch = spoken[start : start + _BATCH]
            for name, racer in racers.items():
                began = time.process_time()
                for samples in batch:
                    racer(samples)
                times[name].append((time.process_time() - began) / len(batch))
    rows = [["", "accuracy", "CPU us a clip", "ratio", "ratio, 5th to 95th percentile"]]
    for name in racers:
        ratios = np.divide(times[name], times["DS-CNN, litert"])
        low, middle, high = np.percentile(ratios, [5, 50, 95])
        accuracy = fmean(label == clip.label for label, clip in zip(labels[name], clips, strict=True))
        rows.append(
            [
                name,
                f"{accuracy:.1%}",
                f"{median(times[name]) * 1e6:.0f}",
                f"{middle:.2f}",
                f"{low:.2f} to {high:.2f}",
            ]
        )
    same = fmean(a == b for a, b in zip(labels["ehtnn, litert"], labels["ehtnn, onnx"], strict=True))
    click.echo(f"{len(clips)} clips, {len(spoken)} timed, on {platform.machine()}\n{table(rows)}")
    click.echo(f"TFLite and ONNX give the same label on {same:.2%}.")


if __name__ == "__main__":
    main()
