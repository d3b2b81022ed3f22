"""Whether each label is speech or a sound, judged from a few of its clips."""

from collections import defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from operator import attrgetter
from statistics import median

import numpy as np

from ehtnn.audio.samples import Floats, convert
from ehtnn.inference.crops import loudest_window
from ehtnn.model import shipped_trunk
from ehtnn.spotting.speech import phones_in
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording

_MOST_CLIPS, _FEWEST_CLIPS, _CLIPS_IN_ALL = 15, 3, 300
_MOST_SECONDS = 6
_MANY_PHONES, _LONGEST_PHRASE_SECONDS = 4.5, 2.0
_CLEAR, _CLEAR_IF_VOICED = 0.5, 0.3
_LONGEST_TONE_SECONDS, _LONGEST_BREAK_SECONDS = 0.8, 0.05
_VOICED, _PERIODIC = 0.7, 0.9
_FRAME, _PERIODS = SAMPLE_RATE // 30, range(SAMPLE_RATE // 400, SAMPLE_RATE // 70)


class Kind(Enum):
    SENTENCES = auto()
    WORDS = auto()
    TONE = auto()
    """One short hum, whistle or vowel, which is used as a word is."""
    SOUND = auto()


SPOKEN = frozenset({Kind.SENTENCES, Kind.WORDS})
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


def are_sounds(recordings: Sequence[Recording]) -> bool:
    """Whether some label is a sound, and no more than half of them are speech."""
    kinds = [*label_kinds(recordings).values()]
    return Kind.SOUND in kinds and 2 * sum(kind in SPOKEN for kind in kinds) <= len(kinds)


def _kind(clips: Sequence[Recording]) -> Kind:
    parts = [loudest_window(x.samples(), x.sample_rate, _MOST_SECONDS * x.sample_rate) for x in clips]
    parts = [convert(part, item.sample_rate, SAMPLE_RATE) for part, item in zip(parts, clips, strict=True)]
    phones = [phones_in(shipped_trunk(), part) for part in parts]
    variety, clarity = median(x.variety for x in phones), median(x.clarity for x in phones)
    seconds, periodicity = median(x.speech_seconds for x in clips), median(map(_periodicity, parts))
    if variety >= _MANY_PHONES:
        return Kind.SENTENCES if seconds > _LONGEST_PHRASE_SECONDS else Kind.WORDS
    # A foreign word can be as unclear as a bark, but it is voiced and a bark is rough.
    if clarity >= (_CLEAR_IF_VOICED if periodicity >= _VOICED else _CLEAR):
        return Kind.WORDS
    is_unbroken = median(item.longest_pause_seconds for item in clips) <= _LONGEST_BREAK_SECONDS
    is_tone = is_unbroken and seconds <= _LONGEST_TONE_SECONDS and periodicity >= _PERIODIC
    return Kind.TONE if is_tone else Kind.SOUND


def _periodicity(samples: Floats) -> float:
    """The median over the loud frames of their best normalised autocorrelation, at the lags of a voice."""
    frames = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME)
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames[frames.var(axis=1) >= frames.var(axis=1).max() / 30]
    correlations = [
        (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-20)
        for a, b in ((frames[:, lag:], frames[:, :-lag]) for lag in _PERIODS)
    ]
    return float(np.median(np.max(correlations, axis=0)))
