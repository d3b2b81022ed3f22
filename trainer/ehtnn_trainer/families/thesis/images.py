"""The thesis's input: a square spectrogram of one window. Its CNNs and its SVMs read the same one."""

import tempfile
from collections.abc import Sequence

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.frontend import FrontEnd
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording
from ehtnn_trainer.data.sample_cache import cache_folder
from ehtnn_trainer.data.windowing import one_window

SIDE = 128
RANGE_NATS = 18.4  # From black to white is 80 dB.


def square_frontend(mode: Mode) -> FrontEnd:
    """The hop divides the window into as many frames as there are bands, so nothing needs resizing."""
    hop = round(mode.window_seconds * SAMPLE_RATE) // SIDE
    fft_size = max(512, 1 << (2 * hop - 1).bit_length())
    return FrontEnd(SAMPLE_RATE, fft_size, hop, SIDE, 0.0, SAMPLE_RATE / 2, "slaney", "slaney", "constant")


def image(samples: Floats, frontend: FrontEnd, mode: Mode) -> Floats:
    """The log-mel spectrogram of one window of a clip, shaped (SIDE, SIDE)."""
    return frontend.fit(frontend(one_window(samples, mode)), SIDE, SIDE)


def images_of(recordings: Sequence[Recording], frontend: FrontEnd, mode: Mode) -> Floats:
    """Shaped (clips, SIDE, SIDE, 1), in a mapped file so that the system can page it out."""
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for item in progress(recordings, "Spectrograms", unit="clip"):
            file.write(image(item.samples(), frontend, mode).tobytes())
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r")).reshape(-1, SIDE, SIDE, 1)
