"""The proposer for sounds, which offers a window at every hop. It needs no pause, and adapts to nothing."""

from collections.abc import Iterator
from functools import cache
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import SlidingSettings
from ehtnn.inference.router import route
from ehtnn.inference.smoothing import Smoother
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.proposers.base import Candidate
from ehtnn.tree import RESERVED_LABELS

if TYPE_CHECKING:
    from ehtnn.model import Model

# A sound reaches about this many hops into the first and the last window that get its label.
_EDGE_HOPS = 1.5
# A long sound passes for a similar one now and then, so a second label needs more than the first did.
_RIVAL_CONFIDENCE = 0.978
_LOOK_BACK_SECONDS = 2.0


class SlidingProposer:
    """A candidate's span runs from the onset of its label's sound to as far as that is known to last."""

    def __init__(self, model: "Model", _detector: Detector, origin: float) -> None:
        manifest = model.manifest
        assert isinstance(manifest.proposer, SlidingSettings)
        self._model, self._origin, self._smoother = model, origin, Smoother(manifest.proposer)
        self._size, self._hop = manifest.window_size, manifest.hop_size
        # Silence comes before the audio and after it, so that its ends are in as many windows as the rest.
        self._kept: Floats = np.zeros(self._size - self._hop, np.float32)
        self._hops, self._audio_end = 0, inf
        self._spans: dict[str, tuple[float, float]] = {}
        self._leader = ""

    @property
    def samples_wanted(self) -> int:
        return self._size - len(self._kept)

    def feed(self, samples: Floats) -> Iterator[Candidate]:
        self._kept = np.concatenate([self._kept, samples])
        while len(self._kept) >= self._size:
            window, self._kept = self._kept[: self._size].copy(), self._kept[self._hop :]
            self._hops += 1
            yield self._candidate(window)

    def flush(self) -> Iterator[Candidate]:
        self._audio_end = self._seconds((self._hops + 1) * self._hop - self.samples_wanted)
        if self._audio_end > self._origin:
            yield from self.feed(np.zeros(self._size - 1, np.float32))

    def _candidate(self, window: Floats) -> Candidate:
        manifest, logits = self._model.manifest, cache(self._model.logit_source([window]))
        label, confidence, *_ = route(manifest.trees, logits)
        confidence = self._smoother.add(label, confidence)
        newest, edge = self._hops * self._hop, min(_EDGE_HOPS * self._hop, self._size / 2)
        onset, end = self._seconds(newest - edge), self._seconds(newest - self._size + edge)
        start = max(self._spans[label][0], onset - _LOOK_BACK_SECONDS) if self._lasts(label, end) else onset
        self._spans[label] = start, end
        is_rival = label != self._leader and self._lasts(self._leader, end)
        least = _RIVAL_CONFIDENCE * is_rival
        if label not in RESERVED_LABELS and confidence >= max(least, manifest.detector.threshold_of(label)):
            self._leader = label
        return Candidate(min(start, end), end, window, logits, least, confidence=confidence)

    def _lasts(self, label: str, now: float) -> bool:
        pause = self._model.manifest.detector.refractory_seconds
        return label in self._spans and now <= self._spans[label][1] + pause

    def _seconds(self, sample: float) -> float:
        return min(self._origin + max(0.0, sample) / self._model.sample_rate, self._audio_end)
