"""The proposer for phrases that were added to a model of networks, such as a wake word to `commands`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.history import History
from ehtnn.audio.samples import Floats
from ehtnn.inference.router import Prediction
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.proposers.base import Candidate, Proposer, open_proposer
from ehtnn.streaming.proposers.keywords import KeywordProposer

if TYPE_CHECKING:
    from ehtnn.model import Model

_KEPT_SECONDS = 4  # Longer than a phrase or a sentence takes to be reported.
_SLOWEST_DECISION_SECONDS = 1.0


class ProposerWithBase:
    """The keyword search, and the base's own proposer for as long as its labels can be reported.

    A base takes only words that are said alone. So after each phrase it starts again from that phrase's end.
    """

    def __init__(self, model: "Model", detector: Detector, origin: float) -> None:
        assert model.base is not None
        self._base, self._detector, self._origin = model.base, detector, origin
        self._keywords = KeywordProposer(model, detector, origin)
        self._follower: Proposer | None = None
        self._unmatched: list[Candidate] = []
        self._audio, self._waiting = History(_KEPT_SECONDS * model.sample_rate), np.zeros(0, np.float32)
        self._reach = self._base.manifest.mode.window_seconds + _SLOWEST_DECISION_SECONDS

    @property
    def samples_wanted(self) -> int:
        wanted = min(x.samples_wanted for x in (self._keywords, self._follower) if x)
        return max(1, wanted) - len(self._waiting)

    def feed(self, samples: Floats) -> Iterator[Candidate]:
        # Both get the same steps however the audio is chunked, so their events keep one order.
        while len(samples) >= (wanted := self.samples_wanted):
            step, samples = np.concatenate([self._waiting, samples[:wanted]]), samples[wanted:]
            self._waiting = step[:0]
            yield from self._take(step)
        self._waiting = np.concatenate([self._waiting, samples])

    def flush(self) -> Iterator[Candidate]:
        yield from self._take(self._waiting)
        yield from self._phrases(self._keywords.flush())
        if self._follower:
            yield from self._labelled(self._follower.flush())
        yield from self._unmatched

    def _take(self, step: Floats) -> Iterator[Candidate]:
        now = self._origin + self._audio.stop / self._base.sample_rate
        can_wake = not self._detector.wake_labels.isdisjoint(self._base.manifest.event_labels)
        if not can_wake and not self._detector.is_awake(now - self._reach):
            self._follower = None
        elif not self._follower:
            self._follower = open_proposer(self._base, self._detector, now)
        self._audio.add(step)
        if self._follower:
            yield from self._labelled(self._follower.feed(step))
        yield from self._phrases(self._keywords.feed(step))
        while self._unmatched and self._unmatched[0].end + _SLOWEST_DECISION_SECONDS <= now:
            yield self._unmatched.pop(0)

    def _phrases(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        for candidate in candidates:
            if candidate.logits is None:
                self._unmatched.append(candidate)  # The base may yet find a command in it.
                continue
            before = self._detector.last_event_end
            yield candidate
            if self._detector.last_event_end != before:
                rate, audio = self._base.sample_rate, self._audio
                start = min(max(round((candidate.end - self._origin) * rate), audio.start), audio.stop)
                self._follower = open_proposer(self._base, self._detector, self._origin + start / rate)
                yield from self._labelled(self._follower.feed(audio.between(start, audio.stop).copy()))

    def _labelled(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        """By the base's tree. Unmatched speech is left to the keyword search, which offers it too."""
        for candidate in candidates:
            if isinstance(candidate.logits, Prediction):
                yield candidate
            elif candidate.logits:
                yield candidate._replace(logits=self._base.predict(candidate.logits, len(self._base.labels)))
