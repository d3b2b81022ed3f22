"""Audio from a microphone, through sounddevice and PortAudio."""

import logging
import queue
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import combinations
from typing import Any, NamedTuple

from ehtnn.audio.samples import Floats
from ehtnn.errors import DependencyError, MicrophoneError, suggestion

_BLOCK_SECONDS = 0.04
_BACKLOG_SECONDS = 30
_WAIT_FOR_ROOM_SECONDS = 0.02  # Under a block, so a real device is not held up, while a virtual one is paced.
_STALL_SECONDS = 3
_MUTE_SECONDS = 3
_MOST_REAL_CHANNELS = 8  # A virtual device claims dozens, and mixes them down itself.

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
        self._expected_at = 0.0
        self._queue: queue.Queue[Block] = queue.Queue(round(_BACKLOG_SECONDS / _BLOCK_SECONDS))

    def __call__(self, samples: Floats, frames: int, time: Any, status: Any) -> None:
        if status.input_overflow:
            # PortAudio does not say how much it dropped, and some systems give no times.
            gap = time.inputBufferAdcTime - self._expected_at
            self._dropped_frames += round(gap * self._rate) if 0 < gap < _BACKLOG_SECONDS else frames
        self._expected_at = time.inputBufferAdcTime + frames / self._rate
        try:
            block = Block(samples.copy(), self._dropped_frames / self._rate)
            self._queue.put(block, timeout=_WAIT_FOR_ROOM_SECONDS)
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
                log.warning(
                    "Audio was lost: the machine is too busy, or the program did not take it in time."
                )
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
        Device(i, name, info["max_input_channels"], round(info["default_samplerate"]), i == default)
        for i, (name, info) in _inputs(sounddevice).items()
    ]


def _inputs(sounddevice: Any) -> dict[int, tuple[str, dict[str, Any]]]:
    """By number. A name ends in its host API's if there are several, since each lists the same hardware."""
    found = {i: info for i, info in enumerate(sounddevice.query_devices()) if info["max_input_channels"]}
    apis = {info["hostapi"] for info in found.values()}
    suffixes = {api: f", {sounddevice.query_hostapis(api)['name']}" * (len(apis) > 1) for api in apis}
    return {i: (info["name"] + suffixes[info["hostapi"]], info) for i, info in found.items()}


def _resolved(sounddevice: Any, name: str) -> str | int:
    """A device that the name matches under one host API, the default first. Or else the name as it is."""
    words = re.compile(".*".join(map(re.escape, name.split())), re.IGNORECASE)
    matches = {i: info for i, (full, info) in _inputs(sounddevice).items() if words.search(full)}
    matches = {i: x for i, x in matches.items() if x["name"].casefold() == name.casefold()} or matches
    apis = {info["hostapi"] for info in matches.values()}
    api = sounddevice.default.hostapi if sounddevice.default.hostapi in apis else min(apis, default=None)
    numbers = [i for i, info in matches.items() if info["hostapi"] == api]
    return numbers[0] if len(numbers) == 1 else name


@contextmanager
def open_microphone(wanted_rate: int, device: str | int | None, channel: int | None) -> Iterator[Source]:
    """`device` is a number or part of a name. `channel` counts from 1; by default all are opened."""
    sounddevice = _import_sounddevice()
    try:
        wanted = _resolved(sounddevice, device) if isinstance(device, str) else device
        info = sounddevice.query_devices(wanted, "input")
        if channel is not None and not 1 <= channel <= info["max_input_channels"]:
            raise MicrophoneError(
                f"{info['name']} has channels 1 to {info['max_input_channels']}. Choose one."
            )
        rate, channels = _settings(sounddevice, info, wanted_rate, channel)
        capture = Capture(info["name"], rate)
        stream = sounddevice.InputStream(
            rate, round(rate * _BLOCK_SECONDS), info["index"], channels, "float32", callback=capture
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        raise _cannot_open(error, device) from error
    try:
        try:
            stream.start()
        except sounddevice.PortAudioError as error:
            raise _cannot_open(error, device) from error
        yield Source(info["name"], rate, capture.blocks(channel))
    finally:
        stream.close()


def _cannot_open(error: Exception, wanted: str | int | None) -> MicrophoneError:
    devices = input_devices()
    names = "; ".join(f"{device.number} {device.name}" for device in devices)
    cure = f"The inputs are: {names}." if names else "There is no input device: plug one in."
    if isinstance(wanted, str) and not any(wanted.casefold() in device.name.casefold() for device in devices):
        # Part of a name is enough, so the likely meaning is some run of its words.
        by_name = [re.findall(r"[^\W_]+", device.name) for device in devices]
        parts = [" ".join(words[a:b]) for words in by_name for a, b in combinations(range(len(words) + 1), 2)]
        cure = f"{suggestion(wanted, [*parts, *(device.name for device in devices)])} {cure}".lstrip()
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
    except Exception as error:
        if type(error).__name__ != "PortAudioError":  # The class is in the module that failed to import.
            raise
        raise MicrophoneError(
            f"PortAudio cannot start ({error}). Start the sound server, such as PipeWire or PulseAudio, "
            "or pipe audio in: arecord -r 16000 -f S16_LE | ehtnn listen --input -"
        ) from error
    return sounddevice


def _settings(
    sounddevice: Any, info: dict[str, Any], wanted_rate: int, channel: int | None
) -> tuple[int, int]:
    """The rate and channel count that the device accepts and that need the least conversion."""
    own = round(info["default_samplerate"]), info["max_input_channels"]
    # ALSA would grant one channel of any device, and the microphone may be on another.
    fewest = channel or (own[1] if own[1] <= _MOST_REAL_CHANNELS else 1)
    for rate in (wanted_rate, 48_000, own[0], 44_100):
        for channels in (fewest, max(2, fewest), own[1], channel or 1):
            with suppress(sounddevice.PortAudioError):
                sounddevice.check_input_settings(info["index"], channels, "float32", samplerate=rate)
                return rate, channels
    return own
