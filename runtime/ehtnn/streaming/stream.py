"""Events from audio that arrives in chunks: each sound between pauses is classified once."""

from collections.abc import AsyncIterable, AsyncIterator, Callable
from math import inf
from typing import TypedDict

import numpy as np

from ehtnn.audio.samples import ChunkConverter, Floats, Samples
from ehtnn.bundle.manifest import Manifest
from ehtnn.inference.router import Prediction
from ehtnn.streaming.events import DEFAULT_SENSITIVITY, DEFAULT_WAKE_SECONDS, Event, Judge, WakeFilter
from ehtnn.streaming.sounds import Sound, SoundFinder


class StreamOptions(TypedDict, total=False):
    sensitivity: float
    """From 0 to 1. Higher misses fewer commands and accepts more that are false; 0.5 is the default."""
    wake: str | None
    """A label after which, for `wake_seconds`, the others count."""
    wake_seconds: float


class Stream:
    """Made by `Model.stream`. It holds only its own audio, and belongs to one thread at a time."""

    def __init__(
        self,
        manifest: Manifest,
        classify: Callable[[Sound], Prediction],
        sample_rate: int,
        options: StreamOptions,
    ) -> None:
        if strangers := options.keys() - StreamOptions.__annotations__.keys():
            raise TypeError(f"A stream has no option {min(strangers)!r}.")
        self._manifest, self._classify, self._input_rate, self._options = (
            manifest,
            classify,
            sample_rate,
            options,
        )
        self.reset()

    def reset(self) -> None:
        """Forget all audio, and count time from zero again."""
        wake, seconds = self._options.get("wake"), self._options.get("wake_seconds", DEFAULT_WAKE_SECONDS)
        self._is_awake = None if wake is None else WakeFilter(self._manifest.spelling_of(wake), seconds)
        self._restart(0.0)

    def _restart(self, origin: float) -> None:
        self._waiting, self._bytes_wanted = bytearray(), 0
        self._converter = ChunkConverter(self._input_rate, self._manifest.sample_rate)
        self._finder = SoundFinder(self._manifest.mode, self._manifest.sample_rate, origin)
        self._judge = Judge(self._manifest.mode, self._options.get("sensitivity", DEFAULT_SENSITIVITY))

    def feed(self, chunk: Samples) -> list[Event]:
        """Take any number of samples, as an array or 16-bit PCM bytes, and return the events that ended."""
        # A call into NumPy costs more than a chunk's arithmetic, so audio waits until it could end an event.
        samples = self._converter.feed(chunk)
        self._waiting += samples.tobytes()
        if len(self._waiting) < self._bytes_wanted:
            return []
        sounds = self._finder.feed(self._take_waiting())
        events = self._events(sounds, self._finder.quiet_until) if sounds or self._judge.doubtful else []
        self._bytes_wanted = (
            0 if self._judge.doubtful else samples.itemsize * self._finder.samples_to_next_sound
        )
        return events

    def flush(self) -> list[Event]:
        """Report a sound that was still going when the audio ended. The stream can be fed again."""
        return self.skip(0.0)

    def skip(self, seconds: float) -> list[Event]:
        """Flush, and let time pass for audio that was lost."""
        self._waiting += self._converter.feed(np.zeros(0, np.float32), last=True).tobytes()
        events = self._events(self._finder.feed(self._take_waiting()) + self._finder.flush(), inf)
        self._restart(self._finder.now + seconds)
        return events

    async def events(self, chunks: AsyncIterable[Samples]) -> AsyncIterator[Event]:
        """Feed every chunk and then flush, on a worker thread so that the event loop never waits."""
        from asyncio import to_thread

        async for chunk in chunks:
            for event in await to_thread(self.feed, chunk):
                yield event
        for event in await to_thread(self.flush):
            yield event

    def _take_waiting(self) -> Floats:
        waiting, self._waiting = self._waiting, bytearray()
        return np.frombuffer(waiting, np.float32)

    def _events(self, sounds: list[Sound], quiet_until: float) -> list[Event]:
        events = [event for sound in sounds for event in self._judge.hear(sound, self._classify(sound))]
        return list(filter(self._is_awake, events + self._judge.wait(quiet_until)))
