"""The other free systems, each on one thread and with the settings that its makers suggest.

pip install pymicro-wakeword pocketsphinx requests && pip install --no-deps openwakeword==0.5.1
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from benchmarks.common.audio import RATE
from ehtnn.audio.samples import Floats
from ehtnn.bench.streams import pcm_chunks
from ehtnn.inference.engines import import_onnxruntime

WAKE_WORD = "alexa"

Scorer = Callable[[bytes], float]
"""From a chunk of 16-bit PCM to the highest score of the wake word in it."""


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
        self._spectrum: np.ndarray = np.empty((49, 257), np.complex64)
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
        magnitude = np.abs(np.fft.rfft(self._padded, norm="forward", out=self._spectrum)[:, :129])
        features = np.log(magnitude @ self._mel + np.float32(1e-6)) @ self._dct + self._zero
        quantised = np.rint(features, out=features).clip(-128, 127).astype(np.int8)
        self._interpreter.set_tensor(self._input, quantised[None, :, :, None])
        self._interpreter.invoke()
        return self.LABELS[self._interpreter.get_tensor(self._output).argmax()]


def open_wake_word() -> Scorer:
    import_onnxruntime()
    from openwakeword.model import Model

    model = Model(wakeword_models=[WAKE_WORD], inference_framework="onnx")
    return lambda chunk: float(model.predict(np.frombuffer(chunk, "<i2"))[WAKE_WORD])


def micro_wake_word() -> Scorer:
    from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

    model, features = MicroWakeWord.from_builtin(Model.ALEXA), MicroWakeWordFeatures()
    return lambda chunk: max(
        (model.process_streaming_prob(frame) or 0.0 for frame in features.process_streaming(chunk)),
        default=0.0,
    )


WAKE_WORD_ENGINES: dict[str, tuple[Callable[[], Scorer], float]] = {
    "openWakeWord": (open_wake_word, 0.5),
    "microWakeWord": (micro_wake_word, 0.9),
}
"""With their default thresholds, which for microWakeWord is in the model's own configuration."""


def sphinx_classifier(words: Sequence[str]) -> Callable[[Floats], str]:
    """A grammar of the words, which suits clips far better than spotting. It cannot say `_unknown_`."""
    from pocketsphinx import Decoder

    decoder = Decoder(lm=None, loglevel="FATAL")
    decoder.add_jsgf_string("words", f"#JSGF V1.0; grammar words; public <word> = {' | '.join(words)};")
    decoder.activate_search("words")

    def classify(samples: Floats) -> str:
        decoder.start_utt()
        decoder.process_raw(pcm_chunks(samples, len(samples))[0], full_utt=True)
        decoder.end_utt()
        return found.hypstr if (found := decoder.hyp()) and found.hypstr else "_silence_"

    return classify
