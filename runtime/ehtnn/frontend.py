"""The log-mel spectrogram, for training, clips and streams alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio import Floats

# Blocks this small stay in the processor's cache, and under the size at which BLAS starts threads.
_BLOCK_FRAMES = 64
_BLOCK_BANDS = 16
_FLOAT, _COMPLEX = np.dtype(np.float32), np.dtype(np.complex64)
_SLANEY_KNEE_HZ, _SLANEY_KNEE_MEL, _SLANEY_LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


@dataclass(frozen=True)
class FrontEnd:
    """Hann-windowed power spectra, summed into mel bands. A frame depends on its own samples alone."""

    sample_rate: int = 16_000
    fft_size: int = 400
    hop_size: int = 320
    bands: int = 40
    min_hz: float = 60.0
    max_hz: float = 7_600.0
    mel_scale: Literal["htk", "slaney"] = "htk"
    mel_norm: Literal["none", "slaney"] = "none"
    padding: Literal["none", "constant", "reflect"] = "none"
    log: Literal["ln", "log10"] = "ln"
    floor: float = 1e-8

    def __call__(self, samples: Floats) -> Floats:
        """Log-mel frames, shaped (frames, bands)."""
        return self.compress(self.power(samples))

    def power(self, samples: Floats) -> Floats:
        """Mel power before the floor and the logarithm."""
        count = self.frame_count(len(samples))
        if not count:
            return np.empty((0, self.bands), np.float32)
        if self.padding != "none":
            samples = np.pad(samples, self.fft_size // 2, self.padding)
        samples = np.ascontiguousarray(samples, _FLOAT)
        frames = np.ndarray((count, self.fft_size), _FLOAT, samples, 0, (4 * self.hop_size, 4))
        if count <= _BLOCK_FRAMES:
            return self._block_power(frames)
        starts = range(0, count, _BLOCK_FRAMES)
        return np.concatenate([self._block_power(frames[start : start + _BLOCK_FRAMES]) for start in starts])

    def _block_power(self, frames: Floats) -> Floats:
        # A copy and one flat product are quicker than a product over overlapping rows.
        frames = frames.copy()
        frames *= self._windows[: len(frames)]
        # norm="forward" keeps NumPy 2 in float32, which is several times faster than its default.
        parts = np.ascontiguousarray(np.fft.rfft(frames, norm="forward"), _COMPLEX).view(_FLOAT)
        parts *= parts
        power = np.empty((len(frames), self.bands), _FLOAT)
        for rows, bands, weights in self._weight_blocks:
            np.matmul(parts[:, rows], weights, power[:, bands])
        return power

    def compress(self, power: Floats) -> Floats:
        """Floor and logarithm, in place."""
        np.maximum(power, self._floor, out=power)
        return np.log(power, power) if self.log == "ln" else np.log10(power, power)

    def frame_count(self, sample_count: int) -> int:
        if sample_count and self.padding != "none":
            sample_count += self.fft_size // 2 * 2
        return max(0, (sample_count - self.fft_size) // self.hop_size + 1)

    def fit(self, frames: Floats, min_frames: int, max_frames: int) -> Floats:
        """Keep the middle of too many frames, or centre too few among silent ones."""
        count = len(frames)
        if min_frames <= count <= max_frames:
            return frames
        if count > max_frames:
            start = (count - max_frames) // 2
            return frames[start : start + max_frames]
        padded = np.full((min_frames, self.bands), self._silence, np.float32)
        start = (min_frames - count) // 2
        padded[start : start + count] = frames
        return padded

    @cached_property
    def _silence(self) -> float:
        return float(self.compress(np.zeros(1, np.float32))[0])

    @cached_property
    def _floor(self) -> Floats:
        return np.array(self.floor, np.float32)

    @cached_property
    def _windows(self) -> Floats:
        return np.tile(np.hanning(self.fft_size + 1)[:-1].astype(np.float32), (_BLOCK_FRAMES, 1))

    @cached_property
    def _weight_blocks(self) -> list[tuple[slice, slice, Floats]]:
        """The weights cut into runs of bands, each without the rows in which it is zero."""
        weights, blocks = self._weights(), []
        for first in range(0, self.bands, _BLOCK_BANDS):
            bands = slice(first, first + _BLOCK_BANDS)
            used = np.flatnonzero(weights[:, bands].any(axis=1))
            rows = slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(0, 1)
            blocks.append((rows, bands, weights[rows, bands].copy()))
        return blocks

    def _weights(self) -> Floats:
        """Mel triangles, with each row twice (real and imaginary part) and the FFT's scale undone."""
        mels = np.linspace(self._to_mel(self.min_hz), self._to_mel(self.max_hz), self.bands + 2)
        edges = self._to_hz(mels)
        low, centre, high = edges[:-2], edges[1:-1], edges[2:]
        bins = np.fft.rfftfreq(self.fft_size, 1 / self.sample_rate)[:, None]
        triangles = np.maximum(0, np.minimum((bins - low) / (centre - low), (high - bins) / (high - centre)))
        if self.mel_norm == "slaney":
            triangles *= 2 / (high - low)
        return np.repeat(triangles * self.fft_size**2, 2, axis=0).astype(np.float32)

    def _to_mel(self, hz: float) -> float:
        if self.mel_scale == "htk":
            return 2595 * np.log10(1 + hz / 700)
        if hz < _SLANEY_KNEE_HZ:
            return hz * _SLANEY_KNEE_MEL / _SLANEY_KNEE_HZ
        return _SLANEY_KNEE_MEL + np.log(hz / _SLANEY_KNEE_HZ) / _SLANEY_LOG_STEP

    def _to_hz(self, mels: NDArray[Any]) -> NDArray[Any]:
        if self.mel_scale == "htk":
            return 700 * (10 ** (mels / 2595) - 1)
        above = _SLANEY_KNEE_HZ * np.exp(_SLANEY_LOG_STEP * (mels - _SLANEY_KNEE_MEL))
        return np.where(mels < _SLANEY_KNEE_MEL, mels * _SLANEY_KNEE_HZ / _SLANEY_KNEE_MEL, above)
