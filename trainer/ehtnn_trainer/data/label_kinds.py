"""What kind of audio each label is, judged from a few of its clips.

Two questions decide it: are the clips speech, and do they hold the same phones?
"""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from itertools import combinations
from operator import attrgetter
from statistics import fmean, median

import numpy as np

from ehtnn.audio.samples import Floats, convert
from ehtnn.inference.crops import loudest_window
from ehtnn.model import shipped_trunk
from ehtnn.spotting.speech import BLOCK_SECONDS, phone_posteriors, speech_odds
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording

LONGEST_EVENT_SECONDS = 2.5
_MOST_CLIPS, _FEWEST_CLIPS, _CLIPS_IN_ALL = 11, 3, 300
_LEAST_AGREEMENT = 0.45
_MOST_OF_THE_OTHERS = 30  # A percentile. It is under the median, so that two wordings do not pass for one.
_PHONE_ROW = 0.3  # A row holds a phone if this much of its posterior is not the blank's.


class Kind(Enum):
    SOUND = auto()
    PHRASE = auto()
    """One short wording, in any language."""
    SPEECH = auto()
    """Any other speech, such as an accent, a speaker or several wordings."""


_known: dict[bytes, Kind] = {}  # A run asks several times.


def label_kinds(recordings: Sequence[Recording]) -> dict[str, Kind]:
    """For each label that is not reserved. The recordings' order changes nothing."""
    by_label = defaultdict(list)
    for item in sorted(recordings, key=attrgetter("digest")):
        if item.label not in RESERVED_LABELS:
            by_label[item.label].append(item)
    count = max(_FEWEST_CLIPS, min(_MOST_CLIPS, _CLIPS_IN_ALL // max(1, len(by_label))))
    kinds = {}
    for label, clips in by_label.items():
        key = b"".join(item.digest for item in clips[:count])
        kinds[label] = _known[key] = _known.get(key) or _kind(clips[:count])
    return kinds


def share_of(kind: Kind, recordings: Sequence[Recording]) -> float:
    """The share of the ordinary labels that are of this kind."""
    return fmean([found is kind for found in label_kinds(recordings).values()] or [0])


def _kind(clips: Sequence[Recording]) -> Kind:
    parts = [loudest_window(x.samples(), x.sample_rate, BLOCK_SECONDS * x.sample_rate) for x in clips]
    parts = [convert(part, item.sample_rate, SAMPLE_RATE) for part, item in zip(parts, clips, strict=True)]
    phones = [phone_posteriors(shipped_trunk(), part) for part in parts]
    if median(speech_odds(*pair, SAMPLE_RATE) for pair in zip(phones, parts, strict=True)) <= 0:
        return Kind.SOUND
    is_short = median(item.speech_seconds for item in clips) <= LONGEST_EVENT_SECONDS
    return Kind.PHRASE if is_short and agreement(phones) >= _LEAST_AGREEMENT else Kind.SPEECH


def agreement(posteriors: Sequence[Floats]) -> float:
    """From 0 to 1: how much of its phones the most typical clip shares with most of the others."""
    spoken = [rows[rows.sum(axis=1) > _PHONE_ROW] for rows in posteriors]
    units = [rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in spoken]
    likeness = defaultdict(list)
    for pair in combinations(range(len(units)), 2):
        shared = _shared(units[pair[0]], units[pair[1]])
        for index in pair:
            likeness[index].append(shared)
    return max((float(np.percentile(row, _MOST_OF_THE_OTHERS)) for row in likeness.values()), default=1.0)


def _shared(one: Floats, other: Floats) -> float:
    """The longest common subsequence, as a share of the mean length, in which two rows match by their cosine.

    Decoding first would lose the words of another language, whose phones fall between the trunk's own.
    """
    best = np.zeros(len(other) + 1)
    for cosines in one @ other.T:
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + cosines))
    return 2 * float(best[-1]) / max(1, len(one) + len(other))
