"""The one gate for audio: arrays and PCM bytes become mono float32."""

from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.channels import ChannelSelector, most_active_channel
from ehtnn.errors import AudioError

Floats: TypeAlias = NDArray[np.float32]
Samples: TypeAlias = NDArray[Any] | bytes | bytearray | memoryview

MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 64
_MAX_FLOAT_PEAK = 16.0  # Decoders overshoot 1.0 a little; unscaled integers overshoot it hugely.
_INAUDIBLE_SWING = 1e-4  # Three steps of 16-bit audio.
_CLIPPED = 0.985
_FLOAT = np.dtype(np.float32)
_PCM, _PCM_STEP = np.dtype("<i2"), np.array(2.0**-15, np.float32)


def checked_rate(sample_rate: Any) -> int:
    if not isinstance(sample_rate, (int, Real)) or not MIN_RATE <= float(sample_rate) <= MAX_RATE:
        raise AudioError(
            f"The sample rate is {sample_rate!r}. Give it in hertz, from {MIN_RATE} to {MAX_RATE}."
        )
    return round(float(sample_rate))


def as_float(samples: Samples) -> Floats:
    """Scale to +-1 by type, never by content. Bytes are 16-bit little-endian mono PCM."""
    if type(samples) is np.ndarray and samples.dtype is _FLOAT and samples.ndim == 1:
        _check_float_scale(samples)  # The usual case needs nothing else.
        return samples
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


def to_mono(samples: Floats, sample_rate: int) -> Floats:
    """Of a clip's channels, the one with the most activity in the speech band."""
    if samples.ndim == 1:
        return samples
    is_choice = samples.shape[1] > 1 and samples.size
    return samples[:, most_active_channel(samples, checked_rate(sample_rate)) if is_choice else 0]


def convert(samples: Samples, from_rate: int, to_rate: int) -> Floats:
    """A whole clip as mono float32 at `to_rate`."""
    mono = to_mono(as_float(samples), from_rate)
    if from_rate == to_rate:
        return mono
    import soxr

    return soxr.resample(mono, checked_rate(from_rate), to_rate)


class ChunkConverter:
    """`convert` for audio that arrives in chunks. Their sizes do not change the samples that come out."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._from_rate, self._resampler = checked_rate(from_rate), None
        if self._from_rate != to_rate:
            import soxr

            self._resampler = soxr.ResampleStream(from_rate, to_rate, 1)
        self._odd_byte = b""
        self._selector: ChannelSelector | None = None

    def feed(self, chunk: Samples, *, last: bool = False) -> Floats:
        """A little is held back for resampling and for choosing a channel, until `last` is set."""
        if isinstance(chunk, (bytes, bytearray, memoryview)):
            data = self._odd_byte + bytes(chunk)
            self._odd_byte = data[-1:] if len(data) % 2 else b""
            samples = _from_pcm(data)
        else:
            samples = as_float(chunk)
        if samples.ndim == 2 or self._selector:
            samples = self._mono(samples[:, None] if samples.ndim == 1 else samples, last)
        if self._resampler is None:
            return samples
        return self._resampler.resample_chunk(np.ascontiguousarray(samples), last=last)

    def _mono(self, samples: Floats, last: bool) -> Floats:
        parts, channels = [], samples.shape[1]
        if self._selector and self._selector.channels != channels and len(samples):
            parts.append(self._selector.flush())
            self._selector = None
        if channels == 1:
            parts.append(samples[:, 0])
        elif len(samples):
            self._selector = self._selector or ChannelSelector(channels, self._from_rate)
            parts.append(self._selector.feed(samples))
        if last and self._selector:
            parts.append(self._selector.flush())
        return np.concatenate([np.zeros(0, np.float32), *parts])


def clipped_count(samples: Floats) -> int:
    return int(np.count_nonzero(np.abs(samples) >= _CLIPPED))


def faded(samples: Floats, length: float) -> Floats:
    """In and out, each over `length` samples."""
    ramp = np.arange(len(samples), dtype=np.float32) / np.float32(length)
    return samples * np.minimum(1, np.minimum(ramp, ramp[::-1]))


def peak_db(samples: Floats) -> float:
    """In dBFS, and no lower than -100."""
    return 20 * float(np.log10(np.abs(samples).max(initial=1e-5)))
