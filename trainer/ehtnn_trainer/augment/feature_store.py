"""Mel power for every training clip, from which windows are cut at any shift and speed."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.frontend import FrontEnd
from ehtnn.inference.crops import focus_start
from ehtnn.inference.vad import speech_span
from ehtnn.tree import RESERVED_LABELS
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.sample_cache import cache_folder
from ehtnn_trainer.data.windowing import training_audio

# Frames are kept at twice the model's rate, so that a shift or stretch picks real frames, not blends.
_OVERSAMPLING = 2


class FeatureStore:
    def __init__(self, recordings: Sequence[Recording], frontend: FrontEnd, mode: Mode) -> None:
        fine = replace(frontend, hop_size=frontend.hop_size // _OVERSAMPLING)
        window = round(mode.window_seconds * frontend.sample_rate)
        focus = round((mode.focus_seconds or 0) * frontend.sample_rate)
        counts, centres = [], []
        # A mapped file would count as this process's memory, once every clip had been drawn.
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._bands = Lock(), frontend.bands
        for item in progress(recordings, "Spectrograms", unit="clip"):
            is_event = mode.is_event and item.label not in RESERVED_LABELS
            samples = training_audio(item.samples(), frontend.sample_rate, mode, is_event)
            centres.append(_centre_range(samples, frontend.sample_rate, window, focus, is_event))
            power = fine.power(samples)
            self._file.write(_shortened(power).data)
            counts.append(len(power))
        self._counts = np.array(counts)
        self._starts = np.cumsum(self._counts) - self._counts
        self._centres = (np.array(centres) - fine.fft_size / 2) / fine.hop_size

    def cut(self, clips: NDArray[Any], offsets: Floats, random: np.random.Generator) -> Floats:
        """Frames at `offsets` (clips, frames) from a random centre of each clip; zero beyond its ends."""
        centres = random.uniform(*self._centres[clips].T)[:, None]
        wanted = np.rint(centres + _OVERSAMPLING * offsets).astype(np.int64)
        inside = np.clip(wanted, 0, self._counts[clips, None] - 1)
        firsts, lengths = inside.min(axis=1), np.ptp(inside, axis=1) + 1
        stored = np.empty((len(clips), lengths.max(initial=0), self._bands), np.uint16)
        places = (self._starts[clips] + firsts) * self._bands * stored.itemsize
        with self._lock:
            for rows, place, length in zip(stored, places.tolist(), lengths.tolist(), strict=True):
                self._file.seek(place)
                self._file.readinto(rows[:length])
        frames = _widened(stored[np.arange(len(clips))[:, None], inside - firsts[:, None]])
        frames[wanted != inside] = 0
        return frames


def _shortened(power: Floats) -> NDArray[np.uint16]:
    """To bfloat16, which has float32's range and is within 0.02 dB."""
    return ((power.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)


def _widened(short: NDArray[np.uint16]) -> Floats:
    return (short.astype(np.uint32) << 16).view(np.float32)


def _centre_range(
    samples: Floats, sample_rate: int, window: int, focus: int, is_event: bool
) -> tuple[float, float]:
    """Where the middle of a training window can lie, in samples."""
    start, end = speech_span(samples, sample_rate)
    if not is_event and end - start > window:
        return start + (focus or window) / 2, end - (focus or window) / 2
    # A stream centres its window on the speech, and a short clip is taken as it is.
    speech, clip = (start + end) / 2, len(samples) / 2
    if not is_event and len(samples) > window:
        return speech, speech
    if 0 < focus < len(samples):
        clip = focus_start(samples, focus) + focus / 2
    return min(speech, clip), max(speech, clip)
