"""The one gate for audio: arrays and PCM bytes become mono float32."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ehtnn.errors import AudioError

Floats: TypeAlias = NDArray[np.float32]
Samples: TypeAlias = NDArray[Any] | bytes | bytearray | memoryview

MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 64
_MAX_FLOAT_PEAK = 16.0  # Decoders overshoot 1.0 a little; unscaled integers overshoot it hugely.
_INAUDIBLE_SWING = 1e-4  # Three steps of 16-bit audio.
_CLIPPED = 0.985
_PCM, _PCM_STEP = np.dtype("<i2"), np.array(2.0**-15, np.float32)


def checked_rate(sample_rate: Any) -> int:
    if not isinstance(sample_rate, (int, Real)) or not MIN_RATE <= float(sample_rate) <= MAX_RATE:
        raise AudioError(
            f"The sample rate is {sample_rate!r}. Give it in hertz, from {MIN_RATE} to {MAX_RATE}."
        )
    return round(float(sample_rate))


def as_float(samples: Samples) -> Floats:
    """Scale to +-1 by type, never by content. Bytes are 16-bit little-endian mono PCM."""
    if isinstance(samples, (bytes, bytearray, memoryview)):
        if memoryview(samples).nbytes % 2:
            raise AudioError("16-bit PCM needs an even number of bytes.")
        return _from_pcm(bytes(samples))
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or (array.ndim == 2 and not 1 <= array.shape[1] <= MAX_CHANNELS):
        raise AudioError(
            f"The audio has shape {array.shape}. Pass (samples,) or (samples, channels), "
            f"with at most {MAX_CHANNELS} channels."
        )
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind == "f":
        _check_float_scale(array)
        return array.astype(np.float32, copy=False)
    if kind == "i" and size <= 4:
        return array.astype(np.float32) * np.float32(2.0 ** (1 - 8 * size))
    if kind == "u" and size == 1:
        return (array.astype(np.float32) - np.float32(128)) / np.float32(128)
    raise AudioError(f"The audio has type {array.dtype}. Use float32, float64, int16, int32 or uint8.")


def _from_pcm(data: bytes) -> Floats:
    samples = np.frombuffer(data, _PCM, len(data) // 2).astype(np.float32)
    samples *= _PCM_STEP
    return samples


def _check_float_scale(array: NDArray[Any]) -> None:
    lowest, highest = _extremes(array)
    if lowest >= -_MAX_FLOAT_PEAK and highest <= _MAX_FLOAT_PEAK:
        return
    peak = max(-lowest, highest)
    if not np.isfinite(peak):
        raise AudioError("The audio holds NaN or infinity. Check the code that made it.")
    raise AudioError(
        f"Float audio should lie between -1 and 1, but this peaks at {peak:.0f}. "
        "If it came from 16-bit samples, divide by 32768 or pass it as int16."
    )


def is_inaudible(samples: Floats) -> bool:
    middle = len(samples) // 2
    if middle and abs(samples.item(middle) - samples.item(middle // 2)) >= _INAUDIBLE_SWING:
        return False  # Two samples nearly always settle it.
    lowest, highest = _extremes(samples)
    return highest - lowest < _INAUDIBLE_SWING


def _extremes(array: NDArray[Any]) -> tuple[float, float]:
    """Both are NaN if any sample is. On a clip, argmin and argmax take half the time of min and max."""
    return (array.item(array.argmin()), array.item(array.argmax())) if array.size else (0.0, 0.0)


def to_mono(samples: Floats) -> Floats:
    """Keep the strongest channel: a mean would cancel channels in opposite phase."""
    if samples.ndim == 1:
        return samples
    if samples.shape[1] == 1 or not samples.size:
        return samples[:, 0]
    return samples[:, np.argmax([channel.var() for channel in samples.T])]


def convert(samples: Samples, from_rate: int, to_rate: int) -> Floats:
    """A whole clip as mono float32 at `to_rate`."""
    mono = to_mono(as_float(samples))
    if from_rate == to_rate:
        return mono
    import soxr

    return soxr.resample(mono, checked_rate(from_rate), to_rate)


class ChunkConverter:
    """`convert` for audio that arrives in pieces of any size."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._resampler = None
        if checked_rate(from_rate) != to_rate:
            import soxr

            self._resampler = soxr.ResampleStream(from_rate, to_rate, 1)
        self._from_rate = from_rate
        self._odd_byte = b""
        self._channel_energy = np.zeros(0)

    def feed(self, chunk: Samples, *, last: bool = False) -> Floats:
        if isinstance(chunk, (bytes, bytearray, memoryview)):
            data = self._odd_byte + bytes(chunk)
            self._odd_byte = data[-1:] if len(data) % 2 else b""
            samples = _from_pcm(data)
        elif (samples := as_float(chunk)).ndim == 2:
            samples = samples[:, self._strongest_channel(samples)]
        if self._resampler is None:
            return samples
        return self._resampler.resample_chunk(np.ascontiguousarray(samples), last=last)

    def _strongest_channel(self, samples: Floats) -> int:
        """Judged over the last seconds, so that the choice does not flutter from chunk to chunk."""
        if len(self._channel_energy) != samples.shape[1]:
            self._channel_energy = np.zeros(samples.shape[1])
        if samples.shape[1] > 1 and len(samples) > 1:
            self._channel_energy *= 0.5 ** (len(samples) / self._from_rate)
            self._channel_energy += len(samples) * samples.var(axis=0)
        return int(self._channel_energy.argmax())


def clipped_count(samples: Floats) -> int:
    return int(np.count_nonzero(np.abs(samples) >= _CLIPPED))


def faded(samples: Floats, length: float) -> Floats:
    """In and out, each over `length` samples."""
    ramp = np.arange(len(samples), dtype=np.float32) / np.float32(length)
    return samples * np.minimum(1, np.minimum(ramp, ramp[::-1]))


def peak_db(samples: Floats) -> float:
    """In dBFS, and no lower than -100."""
    return 20 * float(np.log10(np.abs(samples).max(initial=1e-5)))
