"""The proposer for phrases and sentences: a keyword search on the trunk's posteriors."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.history import History
from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import peaks
from ehtnn.spotting.phrase_features import BEFORE, is_before_pause
from ehtnn.spotting.spotter import LOWEST_GATE, Match, sentence_match
from ehtnn.spotting.trunk import STRIDE
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.proposers.base import Candidate
from ehtnn.streaming.proposers.trunk import KEPT_ROWS, TrunkProposer

if TYPE_CHECKING:
    from ehtnn.model import Model
    from ehtnn.spotting.sentence_search import Sentence

_NEARLY_SAID, _PROMISING = 3, 0.45
_RIVAL_ROWS, _KEPT_OFFERS = 6, 16
_HOPELESS_MARGIN = -8.0


@dataclass
class _Peak:
    phrase: int
    end: int
    due: int
    """The row by which its context and its rivals are known."""
    match: Match | None = None


class KeywordProposer(TrunkProposer):
    def __init__(self, model: "Model", detector: Detector, origin: float) -> None:
        self._spotter = spotter = model.spotter
        super().__init__(spotter.trunk, detector, origin)
        self._rows = History(KEPT_ROWS, spotter.columns)
        self._frames = History(STRIDE * KEPT_ROWS, spotter.trunk.frontend.bands)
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
        self._follower = None
        if spotter.sentences:
            from ehtnn.streaming.proposers.sentences import SentenceFollower

            self._follower = SentenceFollower(spotter.sentences, detector, self._rows, self._row_at)

    def flush(self) -> Iterator[Candidate]:
        yield from super().flush()
        if self._follower:
            yield from self._offer(self._follower.finish())

    def _advance(self, frames: Floats) -> Iterator[Candidate]:
        self._frames.add(frames)
        return super()._advance(frames)

    def _search(self, rows: Floats) -> Iterator[Candidate]:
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
        is_urgent = self._awaits_sentence or any(
            peak.due > now and not self._is_patient(peak) for peak in self._peaks
        )
        self._is_urgent = is_urgent or bool((self._scores > self._alarms).any())

    @property
    def _awaits_sentence(self) -> bool:
        return self._follower is not None and self._follower.is_waiting

    def _offer(self, sentences: list["Sentence"]) -> Iterator[Candidate]:
        for sentence in sentences:
            if sentence.is_likely:
                self._after_event = sentence.last_frame + 1
            if sentence.confidence >= LOWEST_GATE:
                match = sentence_match(sentence)
                yield self._candidate(match.first, match.last, self._spotter.logits([match]))._replace(
                    columns=match.columns, text=match.text
                )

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
                yield self._candidate(match.first, match.last, self._spotter.logits(matches))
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
        if peak.due <= now:
            # A short phrase is borderline too often in conversation.
            if abs(match.margin) < self._spotter.settings.rescore_within and not phrase.needs_pause:
                match = self._rescored(peak.phrase, match, since)
            peak.match = match
        return match

    def _rescored(self, number: int, match: Match, since: int) -> Match:
        # An even row, so that each view's shift is from the stream's own phase.
        start = max(0, match.first - BEFORE) // 2 * 2
        frames = self._frames.between(STRIDE * start, self._frames.stop)
        found = self._spotter.rescored(number, match._replace(last=match.last - start), frames, since - start)
        return found._replace(last=match.last)
