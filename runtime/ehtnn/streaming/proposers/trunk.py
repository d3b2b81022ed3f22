"""What the proposers on a streaming trunk share: the gate, the trunk's steps, and the clock of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from ehtnn.audio.history import History
from ehtnn.audio.samples import Floats
from ehtnn.inference.router import LogitSource, Prediction
from ehtnn.spotting.trunk import STEP_FRAMES, STRIDE, Trunk, background_of, repeated
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.proposers.base import Candidate
from ehtnn.streaming.proposers.gate import Gate

KEPT_ROWS = 400
START_LAG_ROWS, END_LAG_ROWS = 5, 1
"""From the start of a word to its first phone's row, and from its end to its last one's."""
# A call costs more than its frames do, so steps are long until a phrase nears its end.
_LONG_STEP, _SHORT_STEP = 3 * STEP_FRAMES, STEP_FRAMES
_HANGOVER_ROWS = 48
_FLUSH_STEPS = 4
_MARGIN_SECONDS = 0.3
_SPOKEN_BLANK = np.log(0.5)
_PAUSE_ROWS, _FEWEST_SPOKEN_ROWS = 15, 3


class TrunkProposer(ABC):
    """Rows are numbered as the trunk gives them. Steady background never reaches it, and has no rows."""

    def __init__(self, trunk: Trunk, detector: Detector, origin: float) -> None:
        self._detector, self._origin, self._trunk = detector, origin, trunk
        frontend = trunk.frontend
        self._hop, self._overlap = frontend.hop_size, frontend.fft_size - frontend.hop_size
        self._gate, self._state = Gate(frontend), trunk.new_state()
        self._audio = History(KEPT_ROWS * STRIDE * self._hop)
        self._step, self._frames_done, self._frames_skipped, self._open_until = _LONG_STEP, 0, 0, 0
        self._is_open, self._is_urgent, self._row_count = True, False, 0
        self._spoken: list[int] = []

    @abstractmethod
    def _search(self, rows: Floats) -> Iterator[Candidate]:
        """Take the newest rows, and set `_is_urgent` if the next ones should come soon."""

    @property
    def samples_wanted(self) -> int:
        return (self._frames_done + self._step) * self._hop + self._overlap - self._audio.stop

    def feed(self, samples: Floats) -> Iterator[Candidate]:
        while len(samples) >= (wanted := self.samples_wanted):
            self._audio.add(samples[:wanted])
            samples = samples[wanted:]
            yield from self._take_step()
        self._audio.add(samples)

    def flush(self) -> Iterator[Candidate]:
        """The last phones come, and a pause is seen, only after more audio. So the background goes on."""
        frontend, stop = self._trunk.frontend, self._audio.stop
        recent = frontend(self._audio.between(stop - 2 * frontend.sample_rate, stop))
        if len(recent):
            rest = frontend(self._audio.between(self._frames_done * self._hop, stop))
            frames = np.concatenate(
                [rest, repeated(background_of(recent), _FLUSH_STEPS * _LONG_STEP - len(rest))]
            )
            for block in np.split(frames, _FLUSH_STEPS):
                yield from self._advance(block)

    def _take_step(self) -> Iterator[Candidate]:
        first, self._frames_done = self._frames_done, self._frames_done + self._step
        samples, frontend = self._samples(first, self._frames_done), self._trunk.frontend
        # A gate that has only just been held open need not be asked again.
        is_due = self._open_until - self._frames_done <= STRIDE * _HANGOVER_ROWS // 2
        if self._step == _SHORT_STEP or (is_due and self._gate.is_active(samples)):
            self._open_until = self._frames_done + STRIDE * _HANGOVER_ROWS
        was_open, self._is_open = self._is_open, first < self._open_until
        if not self._is_open:
            self._frames_skipped += _LONG_STEP
            return
        if not was_open:
            # The state is still that of steady background, and needs only the onset that the gate let by.
            self._frames_skipped -= _LONG_STEP
            yield from self._advance(frontend(self._samples(first - _LONG_STEP, first)))
        yield from self._advance(frontend(samples))

    def _samples(self, first_frame: int, stop_frame: int) -> Floats:
        return self._audio.between(first_frame * self._hop, stop_frame * self._hop + self._overlap)

    def _advance(self, frames: Floats) -> Iterator[Candidate]:
        rows, self._state = self._trunk.step(frames, self._state)
        self._row_count += len(rows)
        yield from self._search(rows)
        if self._detector.reports_unknown:
            yield from self._unmatched(rows)
        self._step = _SHORT_STEP if self._is_urgent else _LONG_STEP

    def _seconds_at(self, row: int) -> float:
        return self._origin + (row + self._frames_skipped / STRIDE) * self._trunk.row_seconds

    def _row_at(self, seconds: float) -> int:
        return round((seconds - self._seconds_at(0)) / self._trunk.row_seconds)

    def _unmatched(self, rows: Floats) -> Iterator[Candidate]:
        """Each run of speech, once it has ended."""
        first = self._row_count - len(rows)
        spoken = [*self._spoken, *(first + np.flatnonzero(rows[:, 0] < _SPOKEN_BLANK)).tolist()]
        # Speech can run on from an event, and only what comes after that is unmatched.
        reported = self._row_at(max(self._origin, self._detector.last_event_end)) + START_LAG_ROWS
        self._spoken = spoken = [row for row in spoken if row > reported]
        if spoken and (self._row_count - spoken[-1] > _PAUSE_ROWS or spoken[-1] - spoken[0] > KEPT_ROWS // 2):
            self._spoken = []
            if len(spoken) >= _FEWEST_SPOKEN_ROWS:
                yield self._candidate(spoken[0], spoken[-1], None)

    def _candidate(self, first: int, last: int, logits: LogitSource | Prediction | None) -> Candidate:
        """For the span between the rows of two phones, whose spikes come a little after their sound."""
        rate, stop = self._trunk.frontend.sample_rate, self._audio.stop
        start, end = (
            min(max(0, (STRIDE * row + self._frames_skipped) * self._hop), stop)
            for row in (first - START_LAG_ROWS, last - END_LAG_ROWS)
        )
        margin = round(_MARGIN_SECONDS * rate)
        samples = self._audio.between(start - margin, end + margin).copy()
        times = self._origin + start / rate, self._origin + end / rate
        return Candidate(*times, samples, logits)
