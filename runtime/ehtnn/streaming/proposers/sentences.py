"""When a stream searches for sentences: after a wake word, or all the time if it has none."""

from collections.abc import Callable
from dataclasses import replace

from ehtnn.audio.history import History
from ehtnn.spotting.sentence_search import Sentence
from ehtnn.spotting.sentences import Sentences
from ehtnn.streaming.detector import Detector

_TAIL_ROWS = 2  # The wake word's last phone can last this long.


class SentenceFollower:
    """`rows` are the trunk's, and `row_at` gives the number of the row at a time in the stream."""

    def __init__(
        self, sentences: Sentences, detector: Detector, rows: History, row_at: Callable[[float], int]
    ) -> None:
        self._sentences, self._detector, self._rows, self._row_at = sentences, detector, rows, row_at
        self._search = sentences.new_search()
        self._wake = detector.last_wake
        self._origin = self._next = 0
        self._is_running = False

    @property
    def is_waiting(self) -> bool:
        """Whether a complete sentence is waiting for its endpoint."""
        return self._is_running and self._search.is_waiting

    def advance(self, count: int, seconds: float) -> list[Sentence]:
        """Follow `count` new rows, which start at this time. The sentences' frames are numbered as rows."""
        detector, search, stop = self._detector, self._search, self._rows.stop
        is_under_way = self._is_running and search.is_under_way(stop - self._origin)
        if not any(map(detector.is_active, self._sentences.grammar.labels)) or not (
            detector.is_awake(seconds) or is_under_way
        ):
            self._is_running, self._wake = False, detector.last_wake
            return []
        if (wake := detector.last_wake) and wake is not self._wake:
            # A phrase that is only a part of the sentence being said does not interrupt it.
            if not (self._is_running and search.is_under_way(self._row_at(wake.start) - self._origin)):
                self._start(min(stop, max(self._rows.start, self._row_at(wake.end) + _TAIL_ROWS)))
            self._wake = wake
        elif not self._is_running:
            self._start(stop - count)
        rows, self._next = self._rows.between(self._next, stop), stop
        return self._numbered(self._sentences.feed(search, rows))

    def finish(self) -> list[Sentence]:
        return self._numbered(self._search.finish()) if self._is_running else []

    def _start(self, row: int) -> None:
        self._search.start()
        self._origin, self._next, self._is_running = row, row, True

    def _numbered(self, found: list[Sentence]) -> list[Sentence]:
        at = self._origin
        return [replace(x, first_frame=x.first_frame + at, last_frame=x.last_frame + at) for x in found]
