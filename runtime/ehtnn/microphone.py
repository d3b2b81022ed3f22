"""Audio from a microphone, through sounddevice and PortAudio."""

import logging
import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ehtnn.audio import Floats
from ehtnn.errors import DependencyError, MicrophoneError

_BLOCK_SECONDS = 0.04
_BACKLOG_SECONDS = 30
_STALL_SECONDS = 3
_MUTE_SECONDS = 3

log = logging.getLogger(__name__)


class Block(NamedTuple):
    samples: Floats
    lost_seconds: float = 0.0
    """Of audio that was dropped just before it."""


class Source(NamedTuple):
    name: str
    sample_rate: int
    blocks: Iterator[Block]


class Capture:
    """PortAudio's thread only queues audio. The work is done by whoever takes the blocks."""

    def __init__(self, name: str, sample_rate: int) -> None:
        self._name, self._rate, self._dropped_frames = name, sample_rate, 0
        self._queue: queue.Queue[Block] = queue.Queue(round(_BACKLOG_SECONDS / _BLOCK_SECONDS))

    def __call__(self, samples: Floats, frames: int, _time: Any, _status: Any) -> None:
        try:
            self._queue.put_nowait(Block(samples.copy(), self._dropped_frames / self._rate))
            self._dropped_frames = 0
        except queue.Full:
            self._dropped_frames += frames

    def blocks(self, channel: int | None = None) -> Iterator[Block]:
        zeros, has_lost = 0, False
        while True:
            try:
                samples, lost = self._queue.get(timeout=_STALL_SECONDS)
            except queue.Empty:
                raise MicrophoneError(
                    f"{self._name} stopped sending audio. Check that it is still plugged in."
                ) from None
            if lost and not has_lost:
                log.warning("Audio was lost, because events were not taken for %d s.", _BACKLOG_SECONDS)
                has_lost = True
            samples = samples if channel is None else samples[:, channel - 1]
            if zeros < _MUTE_SECONDS * self._rate:
                zeros = 0 if samples.any() else zeros + len(samples)
                if zeros >= _MUTE_SECONDS * self._rate:
                    log.warning("The microphone sends only zeros: it is muted, or access to it is denied.")
            yield Block(samples, lost)


class Device(NamedTuple):
    number: int
    name: str
    channels: int
    sample_rate: int
    is_default: bool


def input_devices() -> list[Device]:
    """Every device that can record."""
    sounddevice = _import_sounddevice()
    default = sounddevice.default.device[0]
    return [
        Device(i, info["name"], info["max_input_channels"], round(info["default_samplerate"]), i == default)
        for i, info in enumerate(sounddevice.query_devices())
        if info["max_input_channels"]
    ]


@contextmanager
def open_microphone(wanted_rate: int, device: str | int | None, channel: int | None) -> Iterator[Source]:
    """`device` is a number or part of a name. `channel` counts from 1; the default is the strongest."""
    sounddevice = _import_sounddevice()
    try:
        info = sounddevice.query_devices(device, "input")
        if channel is not None and not 1 <= channel <= info["max_input_channels"]:
            raise MicrophoneError(
                f"{info['name']} has channels 1 to {info['max_input_channels']}. Choose one."
            )
        rate, channels = _settings(sounddevice, info, wanted_rate, channel or 1)
        capture = Capture(info["name"], rate)
        stream = sounddevice.InputStream(
            rate, round(rate * _BLOCK_SECONDS), info["index"], channels, "float32", callback=capture
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        raise _cannot_open(error) from error
    try:
        try:
            stream.start()
        except sounddevice.PortAudioError as error:
            raise _cannot_open(error) from error
        yield Source(info["name"], rate, capture.blocks(channel))
    finally:
        stream.close()


def _cannot_open(error: Exception) -> MicrophoneError:
    names = "; ".join(f"{device.number} {device.name}" for device in input_devices())
    cure = f"The inputs are: {names}." if names else "There is no input device: plug one in."
    return MicrophoneError(f"Cannot open the microphone ({' '.join(str(error).split())}). {cure}")


def _import_sounddevice() -> Any:
    """Importing it starts PortAudio, which nothing but a microphone should need."""
    try:
        import sounddevice
    except OSError as error:
        raise DependencyError(
            "The microphone needs PortAudio. On Debian, Ubuntu or Raspberry Pi OS, run: "
            "sudo apt install libportaudio2"
        ) from error
    return sounddevice


def _settings(sounddevice: Any, info: dict[str, Any], wanted_rate: int, fewest: int) -> tuple[int, int]:
    """The rate and channel count that the device accepts and that need the least conversion."""
    own = round(info["default_samplerate"]), info["max_input_channels"]
    for rate in (wanted_rate, 48_000, own[0], 44_100):
        for channels in (fewest, max(2, fewest), own[1]):
            with suppress(sounddevice.PortAudioError):
                sounddevice.check_input_settings(info["index"], channels, "float32", samplerate=rate)
                return rate, channels
    return own
