"""The proposer for speech: a gate, the trunk, and a keyword search on its posteriors."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.history import History
from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import peaks
from ehtnn.spotting.phrase_features import is_before_pause
from ehtnn.spotting.sentence_search import LIKELY, Sentence
from ehtnn.spotting.spotter import LOWEST_GATE, Match, sentence_match
from ehtnn.spotting.trunk import STEP_FRAMES, STRIDE, background_of, repeated
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.proposers.base import Candidate
from ehtnn.streaming.proposers.gate import Gate
from ehtnn.streaming.proposers.sentences import SentenceFollower

if TYPE_CHECKING:
    from ehtnn.model import Model

# A call costs more than its frames do, so steps are long until a phrase nears its end.
_LONG_STEP, _SHORT_STEP = 3 * STEP_FRAMES, STEP_FRAMES
_NEARLY_SAID, _PROMISING = 3, 0.45
_HANGOVER_ROWS = 48
_KEPT_ROWS = 400
_RIVAL_ROWS, _KEPT_OFFERS = 6, 16
_HOPELESS_MARGIN = -8.0
_FLUSH_STEPS = 4
_START_LAG_ROWS, _END_LAG_ROWS = 5, 1
_MARGIN_SECONDS = 0.3
_SPOKEN_BLANK = np.log(0.3)
_PAUSE_ROWS, _FEWEST_SPOKEN_ROWS = 15, 3


@dataclass
class _Peak:
    phrase: int
    end: int
    due: int
    """The row by which its context and its rivals are known."""
    match: Match | None = None


class KeywordProposer:
    """Rows are numbered as the trunk gives them. Steady background never reaches it, and has no rows."""

    def __init__(self, model: "Model", detector: Detector, origin: float) -> None:
        self._spotter = spotter = model.spotter
        self._detector, self._origin, self._trunk = detector, origin, spotter.trunk
        frontend = self._trunk.frontend
        self._hop, self._overlap = frontend.hop_size, frontend.fft_size - frontend.hop_size
        self._gate, self._state = Gate(frontend), self._trunk.new_state()
        self._audio, self._rows = (
            History(_KEPT_ROWS * STRIDE * self._hop),
            History(_KEPT_ROWS, spotter.columns),
        )
        self._step, self._frames_done, self._frames_skipped, self._open_until = _LONG_STEP, 0, 0, 0
        self._is_open = True
        self._scores = spotter.search.new_scores()
        self._latest = np.full((2, len(spotter.phrases)), -inf, np.float32)
        self._floors = np.array([phrase.floor for phrase in spotter.phrases], np.float32)
        self._alarms = np.full(len(self._scores), inf, np.float32)
        for phrase, last in zip(spotter.phrases, spotter.search.ends, strict=True):
            count = len(phrase.phones)
            for said in () if phrase.needs_pause else range(max(2, count - _NEARLY_SAID), count + 1):
                self._alarms[last - count + said] = _PROMISING * phrase.floor * said / count
        self._peaks: list[_Peak] = []
        self._offered: deque[Match] = deque(maxlen=_KEPT_OFFERS)
        self._after_event = 0
        self._spoken: list[int] = []
        self._follower: SentenceFollower | None = None
        if spotter.sentences:
            self._follower = SentenceFollower(spotter.sentences, detector, self._rows, self._row_at)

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
        if self._follower:
            yield from self._offer(self._follower.finish())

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
        self._rows.add(rows)
        ending = self._spotter.search.advance(rows[:, : self._trunk.classes], self._scores)
        scores = np.concatenate([self._latest, ending])
        self._latest, now = scores[-2:], self._rows.stop - 1
        if (scores >= self._floors).any():
            for at, number in np.argwhere(peaks(scores, self._floors)).tolist():
                end = now - len(rows) + at
                self._peaks.append(_Peak(number, end, end + self._spotter.phrases[number].wait_rows))
        if self._peaks:
            yield from self._decide(now - len(rows), now)
        if self._follower:
            yield from self._offer(self._follower.advance(len(rows), self._seconds_at(now + 1 - len(rows))))
        if self._detector.reports_unknown:
            yield from self._unmatched(rows)
        is_urgent = self._awaits_sentence or any(
            peak.due > now and not self._is_patient(peak) for peak in self._peaks
        )
        self._step = _SHORT_STEP if is_urgent or (self._scores > self._alarms).any() else _LONG_STEP

    @property
    def _awaits_sentence(self) -> bool:
        return self._follower is not None and self._follower.is_waiting

    def _offer(self, sentences: list[Sentence]) -> Iterator[Candidate]:
        for sentence in sentences:
            if sentence.confidence >= LIKELY:
                self._after_event = sentence.last_frame + 1
            if sentence.confidence >= LOWEST_GATE:
                match = sentence_match(sentence)
                yield self.candidate(match.first, match.last, [match])._replace(
                    columns=match.columns, text=match.text
                )

    def _seconds_at(self, row: int) -> float:
        return self._origin + (row + self._frames_skipped / STRIDE) * self._trunk.row_seconds

    def _row_at(self, seconds: float) -> int:
        return round((seconds - self._seconds_at(0)) / self._trunk.row_seconds)

    def _is_patient(self, peak: _Peak) -> bool:
        """A short phrase has many faint peaks, and none of them is worth short steps."""
        return self._spotter.phrases[peak.phrase].needs_pause

    def _before_pause(self, peak: _Peak) -> bool:
        levels = self._rows.between(0, self._rows.stop)[:, self._trunk.classes]
        return bool(is_before_pause(levels, np.array([peak.end - self._rows.start]))[0])

    def _decide(self, before: int, now: int) -> Iterator[Candidate]:
        """Offer each peak that has become due, unless a rival for the same speech scores higher."""
        for peak in sorted((x for x in self._peaks if before < x.due <= now), key=lambda peak: peak.due):
            match = self._match(peak, now)
            if match is None or match.margin < _HOPELESS_MARGIN or self._is_repeat(match):
                continue
            rivals = (self._match(x, now) for x in self._peaks if abs(x.end - peak.end) <= _RIVAL_ROWS)
            matches = [rival for rival in rivals if rival and rival.margin >= _HOPELESS_MARGIN]
            if all(rival.score <= match.score or rival.label == match.label for rival in matches):
                if match.margin >= 0:
                    self._after_event = match.last + 1
                self._offered.append(match)
                yield self.candidate(match.first, match.last, matches)
        self._peaks = [peak for peak in self._peaks if peak.due > now - 3 * _RIVAL_ROWS]

    def _is_repeat(self, match: Match) -> bool:
        """Whether it only stretches the phones of a better candidate, to end on some later sound."""
        return any(x.score >= match.score and 2 * match.first <= x.first + x.last for x in self._offered)

    def _match(self, peak: _Peak, now: int) -> Match | None:
        if peak.match is not None:
            return peak.match
        phrase, start = self._spotter.phrases[peak.phrase], self._rows.start
        if phrase.needs_pause and not self._before_pause(peak):
            return None
        since = self._after_event if self._after_event < peak.end - _RIVAL_ROWS else 0
        match = self._spotter.match(
            peak.phrase, self._rows.between(0, now + 1), peak.end - start, since - start
        )
        match = match._replace(first=match.first + start, last=peak.end)
        peak.match = match if peak.due <= now else None
        return match

    def _unmatched(self, rows: Floats) -> Iterator[Candidate]:
        """Each run of speech, once it has ended."""
        first = self._rows.stop - len(rows)
        spoken = [*self._spoken, *(first + np.flatnonzero(rows[:, 0] < _SPOKEN_BLANK)).tolist()]
        # Speech can run on from an event, and only what comes after that is unmatched.
        reported = self._row_at(max(self._origin, self._detector.last_event_end)) + _START_LAG_ROWS
        self._spoken = spoken = [row for row in spoken if row > reported]
        if spoken and (
            self._rows.stop - spoken[-1] > _PAUSE_ROWS or spoken[-1] - spoken[0] > _KEPT_ROWS // 2
        ):
            self._spoken = []
            if len(spoken) >= _FEWEST_SPOKEN_ROWS:
                yield self.candidate(spoken[0], spoken[-1], [])._replace(logits=None)

    def candidate(self, first: int, last: int, matches: list[Match]) -> Candidate:
        """For the span between the rows of two phones, whose spikes come a little after their sound."""
        rate, stop = self._trunk.frontend.sample_rate, self._audio.stop
        start, end = (
            min(max(0, (STRIDE * row + self._frames_skipped) * self._hop), stop)
            for row in (first - _START_LAG_ROWS, last - _END_LAG_ROWS)
        )
        margin = round(_MARGIN_SECONDS * rate)
        samples = self._audio.between(start - margin, end + margin).copy()
        times = self._origin + start / rate, self._origin + end / rate
        return Candidate(*times, samples, self._spotter.logits(matches))
