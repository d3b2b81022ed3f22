"""A stream on a source of audio, for blocking, callback and asyncio use."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from threading import Lock
from typing import Self

import numpy as np

from ehtnn.audio.microphone import Source
from ehtnn.audio.samples import Floats, peak_db
from ehtnn.errors import UsageError
from ehtnn.streaming.events import Event
from ehtnn.streaming.stream import Stream


class Listener:
    """Made by `Model.listen`. Enter it with `with` or `async with`, then iterate over its events."""

    def __init__(
        self,
        source: AbstractContextManager[Source],
        open_stream: Callable[[int], Stream],
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        self.device_name = ""
        self.lost_seconds = 0.0
        """Audio that was dropped because events were not being taken."""
        self._source, self._open_stream, self._on_event = source, open_stream, on_event
        self._ready: deque[Event] = deque()
        self._latest: Floats = np.zeros(1, np.float32)
        self._lock, self._opened = Lock(), ExitStack()
        self._stream: Stream | None = None
        self._callbacks: Future[None] | None = None
        self.closed = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.device_name, rate, self._blocks = stack.enter_context(self._source)
            self._stream = self._open_stream(rate)
            if self._on_event:
                self._callbacks = stack.enter_context(ThreadPoolExecutor(1)).submit(
                    self._call, self._on_event
                )
            self._opened = stack.pop_all()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close()
        self._opened.close()
        if error_type is None and self._callbacks:
            self.wait()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *error: object) -> None:
        from asyncio import to_thread

        await to_thread(self.__exit__, *error)

    def set_labels(self, labels: str | Iterable[str] | None) -> None:
        """As `Stream.set_labels`. Any thread, and the callback itself, may call this."""
        self._open().set_labels(labels)

    def close(self) -> None:
        """End the listening. Any thread, and the callback itself, may call this."""
        self.closed = True

    def wait(self) -> None:
        """With `on_event`: block until `close`, and raise what the callback or the microphone raised."""
        if self._callbacks is None:
            raise UsageError("Only a listener that has on_event, and has been entered, can be waited for.")
        self._callbacks.result()

    @property
    def level_db(self) -> float:
        """The peak of the latest audio, in dBFS."""
        return peak_db(self._latest)

    def poll(self) -> list[Event]:
        """Process one more block of audio, which takes about 40 ms, and return the events that ended."""
        self._advance()
        return [self._ready.popleft() for _ in range(len(self._ready))]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while not (self._ready or self.closed):
            self._advance()
        if not self._ready:
            raise StopIteration
        return self._ready.popleft()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        """A wait that is cancelled loses no event."""
        from asyncio import to_thread

        while not (self._ready or self.closed):
            await to_thread(self._advance)
        if not self._ready:
            raise StopAsyncIteration
        return self._ready.popleft()

    def _call(self, on_event: Callable[[Event], object]) -> None:
        for event in self:
            on_event(event)

    def _open(self) -> Stream:
        if self._stream is None:
            raise UsageError("Open the microphone first, as in: with model.listen() as events.")
        return self._stream

    def _advance(self) -> None:
        stream = self._open()
        with self._lock:
            block = next(self._blocks, None)
            if block is None:
                self._ready += stream.flush()
                self.close()
                return
            if block.lost_seconds:
                self.lost_seconds += block.lost_seconds
                self._ready += stream.skip(block.lost_seconds)
            self._ready += stream.feed(block.samples)
            self._latest = block.samples
