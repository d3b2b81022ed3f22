"""Choosing one of several channels. A mean would cancel channels in opposite phase.

Channels are compared by their activity: the power in the speech band that stands above the channel's own
background. Hum and steady noise have none, however loud they are.
"""

import logging
from functools import cache

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

_BLOCK_SECONDS = 0.02
_SPEECH_BAND_HZ = (200, 4_000)
_ABOVE_BACKGROUND = 4  # A ratio of powers, which steady noise does not reach.
_BACKGROUND_RISE = 1.05  # In each block, which is 10 dB a second.
_FAINTEST_POWER = 1e-10
_ACTIVITY_DECAY = 0.95  # In each block, for a half-life of about a syllable.
_SWITCH_RATIO = 2

log = logging.getLogger(__name__)


def most_active_channel(samples: _Floats, sample_rate: int) -> int:
    """Of a whole clip, shaped (samples, channels). If none has any activity, the strongest."""
    power = _band_power(_blocks(samples, sample_rate), sample_rate)
    if len(power):
        activity = np.maximum(0, power - _ABOVE_BACKGROUND * np.percentile(power, 10, axis=0)).sum(axis=0)
        if activity.any():
            return int(activity.argmax())
    return int(np.argmax([channel.var() for channel in samples.T]))


class ChannelSelector:
    """Follows the most active channel of a stream. It decides every 20 ms, whatever the chunks' sizes."""

    def __init__(self, channels: int, sample_rate: int) -> None:
        self._rate = sample_rate
        self._held: _Floats = np.zeros((0, channels), np.float32)
        self._background, self._activity = [np.inf] * channels, [0.0] * channels
        self._channel: int | None = None
        self._logged: set[int] = set()

    @property
    def channels(self) -> int:
        return len(self._activity)

    def feed(self, samples: _Floats) -> _Floats:
        """Take (samples, channels), and return mono. Less than 20 ms of it is held back."""
        samples = np.concatenate([self._held, samples])
        blocks = _blocks(samples, self._rate)
        self._held = samples[blocks.shape[0] * blocks.shape[1] :].copy()
        mono = np.empty(blocks.shape[:2], np.float32)
        for block, power, out in zip(blocks, _band_power(blocks, self._rate).tolist(), mono, strict=True):
            before = _quietest_live_channel(block) if self._channel is None else self._channel
            self._channel = self._choose(before, power)
            out[:] = block[:, self._channel]
            if self._channel != before and block[:, before].any():  # A sudden change would click.
                out += np.linspace(1, 0, len(out), dtype=np.float32) * (block[:, before] - out)
        return mono.ravel()

    def flush(self) -> _Floats:
        """What was held back."""
        held, self._held = self._held, self._held[:0]
        return held[:, self._channel or 0]

    def _choose(self, current: int, powers: list[float]) -> int:
        background, activity = self._background, self._activity
        for i, power in enumerate(powers):
            background[i] = max(min(power, background[i] * _BACKGROUND_RISE), _FAINTEST_POWER)
            activity[i] = _ACTIVITY_DECAY * activity[i] + max(0, power - _ABOVE_BACKGROUND * background[i])
        best = activity.index(max(activity))
        if activity[best] <= _SWITCH_RATIO * activity[current]:
            best = current
        if activity[best] > _ABOVE_BACKGROUND * background[best] and best not in self._logged:
            self._logged.add(best)
            log.info(
                "Using channel %d of %d, which has the most speech-band activity.", best + 1, len(powers)
            )
        return best


def _quietest_live_channel(block: _Floats) -> int:
    """Where a stream starts. A word that it then finds on another channel has no louder noise before it."""
    power = block.var(axis=0)
    return int(np.where(power > 0, power, np.inf).argmin())


def _blocks(samples: _Floats, sample_rate: int) -> _Floats:
    """Every whole block, shaped (blocks, samples, channels)."""
    size = round(_BLOCK_SECONDS * sample_rate)
    return samples[: len(samples) // size * size].reshape(-1, size, samples.shape[1])


def _band_power(blocks: _Floats, sample_rate: int) -> _Floats:
    """Shaped (blocks, channels)."""
    size = blocks.shape[1]
    low, high = (round(hertz * size / sample_rate) for hertz in _SPEECH_BAND_HZ)
    spectra = np.fft.rfft(np.multiply(blocks.swapaxes(1, 2), _hann(size), order="C"), norm="forward")
    return np.square(np.abs(spectra[..., low:high])).sum(axis=-1)


@cache
def _hann(size: int) -> _Floats:
    return np.hanning(size + 1)[:-1].astype(np.float32)
