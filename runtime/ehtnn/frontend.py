"""The log-mel spectrogram, for training, clips and streams alike."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats

# Blocks this small stay in the processor's cache, and under the size at which BLAS starts threads.
_BLOCK_FRAMES = 64
_BLOCK_BANDS = 16
_FLOAT, _view, _contiguous = np.dtype(np.float32), np.ndarray, np.ascontiguousarray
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

    def __call__(self, samples: Floats, *, compressed: bool = True) -> Floats:
        """Log-mel frames, shaped (frames, bands)."""
        if self.padding != "none" and len(samples):
            samples = np.pad(samples, self.fft_size // 2, self.padding)
        count = (len(samples) - self.fft_size) // self.hop_size + 1
        if count <= 0:
            return np.empty((0, self.bands), np.float32)
        frames = _view(
            (count, self.fft_size), _FLOAT, _contiguous(samples, _FLOAT), 0, (4 * self.hop_size, 4)
        )
        if count <= _BLOCK_FRAMES:
            return self._workspace.for_count(count)(frames, compressed)
        blocks = (frames[at : at + _BLOCK_FRAMES] for at in range(0, count, _BLOCK_FRAMES))
        return np.concatenate([self._workspace.for_count(len(block))(block, compressed) for block in blocks])

    def power(self, samples: Floats) -> Floats:
        """Mel power before the floor and the logarithm."""
        return self(samples, compressed=False)

    @cached_property
    def compress(self) -> Callable[[Floats], Floats]:
        """The floor and the logarithm."""
        floor, maximum, log = (
            np.array(self.floor, _FLOAT),
            np.maximum,
            np.log if self.log == "ln" else np.log10,
        )
        return lambda power: log(maximum(power, floor))

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)

    def frame_count(self, sample_count: int) -> int:
        if sample_count and self.padding != "none":
            sample_count += self.fft_size // 2 * 2
        return max(0, (sample_count - self.fft_size) // self.hop_size + 1)

    def fit(self, frames: Floats, min_frames: int, max_frames: int, is_causal: bool = False) -> Floats:
        """Keep the middle of too many frames, or centre too few among silent ones.

        A causal network answers late, so for one all the silence comes last.
        """
        count = len(frames)
        if min_frames <= count <= max_frames:
            return frames
        if count > max_frames:
            start = (count - max_frames) // 2
            return frames[start : start + max_frames]
        padded = np.full((min_frames, self.bands), self._silence, np.float32)
        start = 0 if is_causal else (min_frames - count) // 2
        padded[start : start + count] = frames
        return padded

    @cached_property
    def _silence(self) -> float:
        return float(self.compress(np.zeros(1, np.float32))[0])

    @cached_property
    def _workspace(self) -> "_Workspace":
        return _Workspace(self._weights(), self.fft_size, self.compress)

    def band_edges(self) -> NDArray[Any]:
        """In hertz. Band b starts at edge b, peaks at b + 1 and ends at b + 2."""
        return self._to_hz(np.linspace(self._to_mel(self.min_hz), self._to_mel(self.max_hz), self.bands + 2))

    def _weights(self) -> Floats:
        """Mel triangles, with each row twice (real and imaginary part) and the FFT's scale undone."""
        edges = self.band_edges()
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


def _rfft_of_numpy_1(
    frames: Floats, size: None, axis: int, norm: Literal["forward"], out: NDArray[Any]
) -> None:
    out[...] = np.fft.rfft(frames, size, axis, norm)


_rfft: Callable[..., object] = _rfft_of_numpy_1 if np.__version__.startswith("1.") else np.fft.rfft


class _Workspace(threading.local):
    """A thread's buffers, and for each number of frames a function with its own views of them."""

    def __init__(self, weights: Floats, fft_size: int, compress: Callable[[Floats], Floats]) -> None:
        self._compress = compress
        self._windows = np.tile(np.hanning(fft_size + 1)[:-1].astype(_FLOAT), (_BLOCK_FRAMES, 1))
        self._windowed = np.empty_like(self._windows)
        self._parts = np.empty((_BLOCK_FRAMES, len(weights)), _FLOAT)
        self._power = np.empty((_BLOCK_FRAMES, weights.shape[1]), _FLOAT)
        self.for_count = cache(self._for_count)
        # The weights in runs of bands, each without the rows in which it is zero.
        self._blocks = []
        for first in range(0, weights.shape[1], _BLOCK_BANDS):
            bands = slice(first, first + _BLOCK_BANDS)
            used = np.flatnonzero(weights[:, bands].any(axis=1))
            rows = slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(0, 1)
            self._blocks.append((rows, bands, weights[rows, bands].copy()))

    def _for_count(self, count: int) -> Callable[[Floats, bool], Floats]:
        compress = self._compress
        windows, windowed = self._windows[:count], self._windowed[:count]
        parts, power = self._parts[:count], self._power[:count]
        spectrum, multiply, matmul = parts.view(np.complex64), np.multiply, np.matmul
        products = [(parts[:, rows], weights, power[:, bands]) for rows, bands, weights in self._blocks]

        def mel_frames(frames: Floats, compressed: bool) -> Floats:
            # A copy and one flat product are quicker than a product over overlapping rows.
            windowed[...] = frames
            multiply(windowed, windows, windowed)
            # "forward" keeps NumPy 2 in float32, which is several times faster than its default.
            _rfft(windowed, None, 1, "forward", spectrum)
            multiply(parts, parts, parts)
            for squares, weights, bands in products:
                matmul(squares, weights, bands)
            return compress(power) if compressed else power.copy()

        return mel_frames
