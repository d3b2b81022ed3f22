"""What a phrase's linear node reads: the trunk's rows where its phones align, and their context."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.spotting.keyword_search import LOWEST_COST, Lattice, costs_of

BEFORE, AFTER = 45, 12
"""Rows of context around a phrase."""
MOST_PHONES = 48
PHONE_SCORES = ("cost", "posterior", "wait", "duration", "mismatch")
"""What follows the trunk's features in each phone's part of the vector."""
PHRASE_SCORES = ("bias", "worst", "pace", "pace squared", "longest wait")
CONTEXT_SCORES = ("speech before", "speech after", "speech earlier")
SEGMENTS = 3
_UNFINISHED_COST = 2
_JUST_BEFORE = 18
_FAR_DB, _NEAR_DB = -9.0, 0.0  # Against the phrase's own peak.
_DELAY = 6  # A phone's spike comes up to this many rows after its sound.
_DECIBEL = np.log(10) / 10


class SpanFeatures(NamedTuple):
    vectors: Floats
    """(spans, size): each phone's part, the features of `SEGMENTS`, `PHRASE_SCORES`, `CONTEXT_SCORES`."""
    lengths: NDArray[Any]
    """Rows from the first phone to the last."""


def reach_of(phones: Sequence[int]) -> int:
    """The most rows that a phrase may take."""
    return 16 + 5 * len(phones)


def vector_size(phone_count: int, features: int) -> int:
    scores = len(PHRASE_SCORES) + len(CONTEXT_SCORES)
    return phone_count * (features + len(PHONE_SCORES)) + SEGMENTS * features + scores


def span_features(
    rows: Floats,
    classes: int,
    phones: Sequence[int],
    ends: NDArray[Any],
    wait_rows: int = 0,
    since: NDArray[Any] | int = 0,
) -> SpanFeatures:
    """For the phrase ending at each of the `ends` of the trunk's `rows`.

    The context reaches `wait_rows` past the end. It leaves out rows before `since`, which belong
    to an earlier event, such as a wake word.
    """
    reach, spans = reach_of(phones), np.arange(len(ends))
    places = ends[:, None] + np.arange(1 - reach - BEFORE, AFTER + 1)
    clipped = np.minimum(np.maximum(places, 0), len(rows) - 1)
    around = rows[:, : classes + 1][clipped]
    costs = costs_of(around[:, BEFORE:-AFTER, :classes]).transpose(2, 0, 1)
    lattice = Lattice.of(costs, phones)
    frames, order, column = lattice.alignment(), np.arange(len(phones))[:, None], np.array(phones)[:, None]
    following = np.concatenate([frames[1:], frames[-1:] + 1])
    cost, durations = costs[column, spans, frames], following - frames
    wait = (
        lattice.waited[order, spans, np.maximum(frames, following - 1)] - lattice.waited[order, spans, frames]
    )
    posterior = np.maximum(around[spans, frames + BEFORE, column], LOWEST_COST)
    wait, lengths = np.maximum(wait, LOWEST_COST), frames[-1] - frames[0]
    scores = np.stack(
        [cost, posterior, wait, np.log(np.maximum(durations, 1) / 2), np.exp(cost) - 1], axis=-1
    )
    features = rows[:, classes + 1 :][clipped[:, BEFORE:-AFTER]]
    by_phone = np.concatenate([features[spans, frames], scores], axis=-1).transpose(1, 0, 2)
    progress = (np.arange(reach) - frames[0][:, None] + 0.5) / (lengths[:, None] + 1)
    shares = (np.floor(SEGMENTS * progress)[:, None] == np.arange(SEGMENTS)[:, None]).astype(np.float32)
    pooled = shares @ features / np.sqrt(np.maximum(shares.sum(axis=2, keepdims=True), 1))
    pace = np.log((lengths + 2.5) / (2.5 * len(phones)))
    whole = [
        np.ones(len(ends)),
        (cost + wait).min(axis=0),
        pace,
        pace**2,
        np.maximum(durations.max(axis=0), 6) / 6 - 1,
    ]
    is_context = (places >= np.reshape(since, (-1, 1))) & (
        places <= np.minimum(ends + wait_rows, len(rows) - 1)[:, None]
    )
    context = _context(around, phones, frames[0] + BEFORE, is_context)
    parts = [by_phone.reshape(len(ends), -1), pooled.reshape(len(ends), -1), np.transpose([*whole, *context])]
    return SpanFeatures(np.concatenate(parts, axis=1, dtype=np.float32), lengths)


def node_scores(vectors: Floats, weights: Floats) -> Floats:
    """Logits. A second row of `weights` says whether the phrase was finished, and can only lower them."""
    if weights.ndim == 1:
        return vectors @ weights
    return vectors @ weights[0] - _UNFINISHED_COST * np.logaddexp(0, -(vectors @ weights[1]))


def is_before_pause(levels: Floats, ends: NDArray[Any]) -> NDArray[np.bool_]:
    """A cheap test that spares most of the alignments of a short phrase in running speech."""
    around = levels.take(ends[:, None] + np.arange(-2 * _DELAY, AFTER + 1), mode="clip")
    return around[:, 2 * _DELAY + 2 :].mean(axis=1) < around[:, : 2 * _DELAY].max(axis=1) - 6 * _DECIBEL


def recent_peaks(level: Floats) -> Floats:
    """For levels (spans, rows), the highest at which each row's phone may have been said."""
    recent = level.copy()
    for delay in range(1, _DELAY + 1):
        np.maximum(recent[:, delay:], level[:, :-delay], out=recent[:, delay:])
    return recent


def _context(around: Floats, phones: Sequence[int], first: NDArray[Any], is_context: Any) -> list[Floats]:
    """How much the near talker says on each side. Each is 0 in quiet."""
    level, places = around[:, :, -1], np.arange(around.shape[1])
    before, after = first[:, None] - places, places - (len(places) - AFTER - 1)
    level = level - np.where((before <= _DELAY) & (after <= 0), level, -np.inf).max(axis=1, keepdims=True)
    nearness = np.clip((recent_peaks(level) / _DECIBEL - _FAR_DB) / (_NEAR_DB - _FAR_DB), 0, 1) * is_context
    other = 1 - np.exp(around[:, :, 0])
    sides = [
        (
            (other - np.exp(around[:, :, phones[0]]) * (before <= 3)) * nearness,
            (before > 0) & (before <= _JUST_BEFORE),
        ),
        ((other - np.exp(around[:, :, phones[-1]]) * (after <= 3)) * nearness, after > 0),
        (other * nearness, (before > _JUST_BEFORE) & (before <= BEFORE)),
    ]
    return [np.sqrt(np.maximum((mass * side).sum(axis=1), 0) + 0.1) - 0.1**0.5 for mass, side in sides]
