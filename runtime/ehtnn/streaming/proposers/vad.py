"""The proposer that offers the speech between pauses.

Nearly every false accept is a word inside background speech. So a segment is offered at once only at a
high threshold, and again at the usual one when it has proved to stand alone.
"""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.samples import Floats, is_inaudible
from ehtnn.bundle.manifest import Manifest, VadSettings
from ehtnn.inference.router import route
from ehtnn.inference.vad import FRAMES_PER_SECOND
from ehtnn.inference.windows import select_windows
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.endpointer import Endpointer, Segment
from ehtnn.streaming.proposers.base import Candidate
from ehtnn.tree import SILENCE, UNKNOWN

if TYPE_CHECKING:
    from ehtnn.model import Model

_QUIET_SECONDS = 0.8
_HOLD_OFF_SECONDS = 2.0

log = logging.getLogger(__name__)


class VadProposer:
    def __init__(self, model: "Model", detector: Detector, origin: float) -> None:
        settings = model.manifest.proposer
        assert isinstance(settings, VadSettings)
        self._model, self._detector = model, detector
        self._endpointer = Endpointer(model.manifest.mode, settings.pause_seconds, model.sample_rate, origin)
        self._immediate = settings.immediate_confidence
        self._background_speech_end = -inf
        # Both wait for quiet, which is counted from the end of the last segment that was not silence.
        self._pending: Candidate | None = None
        self._unmatched: Candidate | None = None
        self._release_at = inf

    @property
    def samples_wanted(self) -> int:
        to_release = (self._release_at - self._endpointer.now) * self._model.sample_rate
        return int(min(self._endpointer.samples_wanted, to_release))

    def feed(self, samples: Floats) -> Iterator[Candidate]:
        yield from self._offers(self._endpointer.feed(samples))
        yield from self._release(self._endpointer.quiet_until)

    def flush(self) -> Iterator[Candidate]:
        yield from self._offers(self._endpointer.flush())
        yield from self._release(inf)

    def _offers(self, segments: Iterable[Segment]) -> Iterator[Candidate]:
        manifest, rate = self._model.manifest, self._model.sample_rate
        least = max(1, manifest.mode.min_speech_seconds * rate)
        for segment in segments:
            yield from self._release(segment.quiet_until)
            if self._model.speech_length(segment.samples) < least:
                log.info("At %.2f s there was too little speech to tell.", segment.start)
            elif not is_inaudible(segment.samples):
                logits = cache(self._model.logit_source(_windows(manifest, segment)))
                if (label := route(manifest.trees, logits).label) != SILENCE:
                    candidate = Candidate(segment.start, segment.end, segment.samples, logits)
                    yield from self._offer(candidate, is_background=label == UNKNOWN or not segment.whole)
                    self._note_unmatched(segment)
                    self._release_at = segment.end + _QUIET_SECONDS

    def _offer(self, candidate: Candidate, *, is_background: bool) -> Iterator[Candidate]:
        earlier, self._pending = self._pending, None
        if is_background:
            self._background_speech_end = candidate.end
            return
        if earlier:
            yield earlier  # One command after another is not background speech.
        strict = candidate._replace(min_confidence=self._immediate)
        pause = candidate.start - self._background_speech_end
        if not self._immediate:
            yield candidate
        elif pause >= _HOLD_OFF_SECONDS:
            yield strict
            self._pending = candidate
        elif pause >= _QUIET_SECONDS:
            self._pending = strict

    def _note_unmatched(self, segment: Segment) -> None:
        """Gathers the speech since the last event. The detector drops it if an event then comes of it."""
        so_far, is_awake = self._unmatched, self._detector.is_awake(segment.start)
        if so_far and so_far.start >= self._detector.last_event_end:
            samples = np.concatenate([so_far.samples, segment.samples]) if is_awake else so_far.samples
            self._unmatched = so_far._replace(end=segment.end, samples=samples)
        elif self._detector.reports_unknown and is_awake:
            self._unmatched = Candidate(segment.start, segment.end, segment.samples, None)

    def _release(self, quiet_until: float) -> Iterable[Candidate]:
        if quiet_until < self._release_at:
            return ()
        waiting = self._pending, self._unmatched
        self._pending, self._unmatched, self._release_at = None, None, inf
        return filter(None, waiting)


def _windows(manifest: Manifest, segment: Segment) -> list[Floats]:
    """A segment that may be a command is classified in three shifted windows, which evens out noise."""
    windows, hop = select_windows(manifest, segment.samples), manifest.sample_rate // FRAMES_PER_SECOND
    window = windows[0]
    if segment.whole and manifest.mode.is_centred_event and len(window) > 8 * hop:
        return [window, window[7 * hop // 3 :], window[2 * hop // 3 : -2 * hop]]
    return windows
