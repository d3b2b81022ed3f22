"""Whether each label is one spoken phrase, by the trunk's posteriors for a few of its clips."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import median
from typing import NamedTuple

import numpy as np

from ehtnn.inference.vad import trim
from ehtnn.spotting.keyword_search import greedy_phones
from ehtnn.spotting.speech import phones_of
from ehtnn.spotting.trunk import Trunk
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.decoding import Recording

_MOST_LABELS, _MOST_CLIPS, _MOST_SECONDS = 40, 9, 6
_USUAL_CONFIDENCE, _LEAST_CONFIDENCE = 0.4, 0.25
_LEAST_AGREEMENT = 0.3  # Words of another language decode unevenly, and unrelated words share under 0.2.
_MOST_EXCEPTIONS = 0.1


class Phonetics(NamedTuple):
    """Of one label's clips."""

    confidence: float
    """The posterior of a phone where there is one. Other sounds spread theirs over many phones."""
    agreement: float
    """How much of their phones they share. It is low if a label is a speaker, a mood or a topic."""


def are_phrases(recordings: Sequence[Recording], trunk: Trunk) -> bool:
    """Whether the trunk finds clear phones in the ordinary labels, and much the same in each one's clips."""
    by_label = defaultdict(list)
    for item in sorted(recordings, key=lambda item: item.digest):
        if item.label not in RESERVED_LABELS:
            by_label[item.label].append(item)
    labels = [phonetics(clips[:_MOST_CLIPS], trunk) for clips in [*by_label.values()][:_MOST_LABELS]]
    exceptions = sum(x.confidence < _LEAST_CONFIDENCE or x.agreement < _LEAST_AGREEMENT for x in labels)
    is_clear = median(x.confidence for x in labels) >= _USUAL_CONFIDENCE
    return is_clear and exceptions <= _MOST_EXCEPTIONS * len(labels)


def phonetics(clips: Sequence[Recording], trunk: Trunk) -> Phonetics:
    confidences, decoded = [], []
    for item in clips:
        samples = trim(item.samples(), item.sample_rate)[: _MOST_SECONDS * item.sample_rate]
        posteriors = np.exp(trunk.clip_rows(samples)[:, : trunk.classes])
        confidences.append(phones_of(posteriors).clarity)
        decoded.append(greedy_phones(posteriors))
    likeness = [
        [SequenceMatcher(None, one, other).ratio() for other in decoded if other is not one] or [1.0]
        for one in decoded
    ]
    return Phonetics(median(confidences), max(map(median, likeness)))
