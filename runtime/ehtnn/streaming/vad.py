"""The proposer that offers the speech between pauses.

Nearly every false accept is a word of background speech. So a segment is offered at once only at a high
threshold, and again at the usual one when no such speech has come near it.
"""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf
from typing import TYPE_CHECKING

from ehtnn.audio.samples import Floats, is_inaudible
from ehtnn.bundle.manifest import Manifest, VadSettings
from ehtnn.inference.activity import spoken_samples
from ehtnn.inference.router import LogitSource, route
from ehtnn.inference.windows import sound_windows
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.endpointer import Sound, SoundFinder
from ehtnn.streaming.proposer import Candidate
from ehtnn.tree import SILENCE, UNKNOWN

if TYPE_CHECKING:
    from ehtnn.model import Model

QUIET_SECONDS = 0.8
_DOUBT_IN_SPEECH = 0.1
_LONGEST_HOLD_OFF = 3.0

log = logging.getLogger(__name__)


class VadProposer:
    def __init__(self, model: "Model", _detector: Detector, origin: float) -> None:
        manifest = model.manifest
        assert isinstance(manifest.proposer, VadSettings)
        self._model, self._hold_off = model, HoldOff(manifest)
        self._finder = SoundFinder(manifest.mode, manifest.proposer.pause_seconds, model.sample_rate, origin)

    @property
    def samples_wanted(self) -> int:
        return 0 if self._hold_off.pending else self._finder.samples_to_next_sound

    def feed(self, samples: Floats) -> Iterator[Candidate]:
        yield from self._offers(self._finder.feed(samples))
        if self._hold_off.pending:
            yield from self._hold_off.release(self._finder.quiet_until)

    def flush(self) -> Iterator[Candidate]:
        yield from self._offers(self._finder.flush())
        yield from self._hold_off.release(inf)

    def _offers(self, sounds: Iterable[Sound]) -> Iterator[Candidate]:
        manifest, rate = self._model.manifest, self._model.sample_rate
        least = manifest.mode.min_speech_seconds * rate
        for sound in sounds:
            if least and spoken_samples(sound.samples, rate) < least:
                log.info("At %.2f s there was too little speech to tell.", sound.start)
            elif not is_inaudible(sound.samples):
                logits = cache(self._model.logit_source(sound_windows(manifest, sound)))
                yield from self._hold_off.offer(sound, logits)


class HoldOff:
    """Sets the confidence that a segment needs by the background speech around it."""

    def __init__(self, manifest: Manifest) -> None:
        assert isinstance(manifest.proposer, VadSettings)
        self._manifest, self._immediate = manifest, manifest.proposer.immediate_confidence
        self._speech_end, self._speech_seconds = -inf, 0.0
        self.pending: Candidate | None = None

    def offer(self, sound: Sound, logits: LogitSource) -> Iterator[Candidate]:
        yield from self.release(sound.start)
        label, confidence, *_ = route(self._manifest.trees, logits)
        if label == SILENCE:
            return
        pause = sound.start - self._speech_end
        # The longer somebody has spoken, the longer a pause it takes to show that they have finished.
        is_held = pause < min(max(QUIET_SECONDS, 2 * self._speech_seconds), _LONGEST_HOLD_OFF)
        if label == UNKNOWN or confidence < self._manifest.detector.threshold_of(label) or not sound.whole:
            self._speech_seconds = self._speech_seconds * is_held + sound.end - sound.start
            self._speech_end, self.pending = sound.end, None
            if label == UNKNOWN or not sound.whole:
                return
        yield from self.release(inf)  # One command after another is not background speech.
        candidate = Candidate(sound.start, sound.end, sound.samples, logits)
        if not self._immediate:
            yield candidate
        elif not is_held:
            yield candidate._replace(min_confidence=self._immediate)
            self.pending = candidate
        else:
            doubt = (1 - self._immediate) * (_DOUBT_IN_SPEECH if pause < QUIET_SECONDS else 1)
            self.pending = candidate._replace(min_confidence=1 - doubt)

    def release(self, quiet_until: float) -> Iterator[Candidate]:
        if self.pending and quiet_until - self.pending.end >= QUIET_SECONDS:
            candidate, self.pending = self.pending, None
            yield candidate
