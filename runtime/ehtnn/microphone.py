"""Events from a microphone, through sounddevice and PortAudio."""

import logging
import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ehtnn.audio import Floats
from ehtnn.errors import DependencyError, MicrophoneError
from ehtnn.stream import Event, Stream

_BLOCK_SECONDS = 0.08
_BACKLOG_SECONDS = 30
_STALL_SECONDS = 3
_MUTE_SECONDS = 3

log = logging.getLogger(__name__)


class Listener:
    """An iterator of events. PortAudio's thread only queues audio; the work is done by whoever iterates."""

    def __init__(self, stream: Stream, sample_rate: int, device_name: str) -> None:
        self.device_name = device_name
        self.lost_seconds = 0.0
        """Audio that was dropped because events were not being taken."""
        self._stream, self._rate = stream, sample_rate
        self._blocks: queue.Queue[tuple[int, Floats]] = queue.Queue(round(_BACKLOG_SECONDS / _BLOCK_SECONDS))
        self._dropped_frames = 0
        self._closed = False
        self._events = self._hear()

    def __iter__(self) -> "Listener":
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def close(self) -> None:
        """End the iteration. Another thread may call this."""
        self._closed = True

    def capture(self, block: Floats, frames: int, _time: Any, _status: Any) -> None:
        try:
            self._blocks.put_nowait((self._dropped_frames, block.copy()))
            self._dropped_frames = 0
        except queue.Full:
            self._dropped_frames += frames

    def _hear(self) -> Iterator[Event]:
        frames_until_mute = _MUTE_SECONDS * self._rate
        while not self._closed:
            try:
                dropped, block = self._blocks.get(timeout=_STALL_SECONDS)
            except queue.Empty:
                if self._closed:
                    return
                raise MicrophoneError(
                    f"{self.device_name} stopped sending audio. Check that it is still plugged in."
                ) from None
            if dropped:
                if not self.lost_seconds:
                    log.warning("Audio was lost, because events were not taken for %d s.", _BACKLOG_SECONDS)
                self.lost_seconds += dropped / self._rate
                yield from self._stream.skip(dropped / self._rate)
            if frames_until_mute > 0:
                frames_until_mute -= len(block)
                if block.any():
                    frames_until_mute = 0
                elif frames_until_mute <= 0:
                    log.warning("The microphone sends only zeros: it is muted, or access to it is denied.")
            yield from self._stream.feed(block)


@contextmanager
def listen(
    open_stream: Callable[..., Stream], wanted_rate: int, device: str | int | None
) -> Iterator[Listener]:
    sounddevice = _import_sounddevice()
    try:
        info = sounddevice.query_devices(device, "input")
        rate, channels = _settings(sounddevice, info, wanted_rate)
        listener = Listener(open_stream(sample_rate=rate), rate, info["name"])
        source = sounddevice.InputStream(
            rate, round(rate * _BLOCK_SECONDS), info["index"], channels, "float32", callback=listener.capture
        )
        source.start()
    except (sounddevice.PortAudioError, ValueError) as error:
        names = [item["name"] for item in sounddevice.query_devices() if item["max_input_channels"]]
        cure = f"The inputs are: {'; '.join(names)}." if names else "There is no input device: plug one in."
        raise MicrophoneError(f"Cannot open the microphone ({error}). {cure}") from error
    try:
        yield listener
    finally:
        listener.close()
        source.close()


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


def _settings(sounddevice: Any, info: dict[str, Any], wanted_rate: int) -> tuple[int, int]:
    """The rate and channel count that the device accepts and that need the least conversion."""
    own = round(info["default_samplerate"]), info["max_input_channels"]
    for rate in (wanted_rate, 48_000, own[0]):
        for channels in (1, 2, own[1]):
            with suppress(sounddevice.PortAudioError):
                sounddevice.check_input_settings(info["index"], channels, "float32", samplerate=rate)
                return rate, channels
    return own
