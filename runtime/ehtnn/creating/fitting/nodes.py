"""Fitting and calibrating one phrase's node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Phrase
from ehtnn.creating.fitting.examples import Examples
from ehtnn.creating.fitting.false_accepts import Tail, best_peaks, lowest_score
from ehtnn.creating.fitting.regression import fit_logistic
from ehtnn.creating.pretrained import TYPICAL_SCORE, Pretrained
from ehtnn.spotting.phrase_features import (
    CONTEXT_SCORES,
    PHONE_SCORES,
    PHRASE_SCORES,
    SEGMENTS,
    is_before_pause,
    node_scores,
    span_features,
)

_FEWEST_FREE_PHONES = 5
_COMMON_AN_HOUR, _EXACT_COST = 8.0, 2.0
_MOST_RIVALS = 600
_MOST_OFFERS_AN_HOUR = 300
"""A node learns from worse matches too, but accepts so few of them that a stream need not score them."""
# Speech around a phrase counts against it: a little, or decisively if the phrase is a common one.
_CONTEXT_WEIGHTS, _PAUSE_WEIGHTS = (-1.0, -1.6, -0.6), (-3.0, -4.0, -2.5)
_RECORDED_CONTEXT_WEIGHTS = (-0.63, -0.56, -0.42)
_PAUSE_SHARE, _WITHHELD = 0.6, 0.7
_PRIOR_SHARE = 0.35
"""The prior was fitted to running speech. Given recordings, it is trusted this far."""
_WAKE_ROWS = 4
# How far recordings may move each kind of weight from its prediction.
_FEATURE_SPREAD, _POOLED_SPREAD, _SCORE_SPREAD, _PHRASE_SPREAD, _BIAS_SPREAD = 0.14, 0.08, 0.15, 1.0, 10.0
_POSITIVE_WEIGHT = 200.0
_OWN_NEGATIVE_WEIGHT = 0.2
_PART_WEIGHT, _FINISHED_ODDS = 0.5, 5.0
_TYPICAL_WEIGHT, _RIVAL_PULLS, _STILL_ACCEPTED = 1_000.0, 2.0 ** np.arange(-2, 8), 0.1
_RESCORING_GAIN = 1.5
"""Rescoring divides a stream's false accepts by this. The stored speech has no frames to rescore."""
_CURE_MARGIN = 0.5  # The same sound scores a little differently each time that it is streamed.
_LOWEST_THRESHOLD, _STRICTEST_TYPED, _MOST_MISSED = -2.0, 4.5, 0.27
_LOOSEST_TYPED = 0.9
"""For each phone, how far under its typical score a typed phrase may be, however rare it is."""


class Scenes(NamedTuple):
    """Examples, with their `costs` worked out once for every phrase."""

    examples: Examples
    costs: Floats


@dataclass(frozen=True)
class Node:
    phrase: Phrase
    weights: Floats
    tail: Tail
    """Of its scores on the negatives."""
    least: float
    """The lowest threshold, whatever the negatives allow."""
    most: float
    """The highest. People really say "no" between pauses, and a threshold above that would miss it always."""
    template: Floats | None = None
    """For clips, if its label was recorded."""

    def at(self, threshold: float) -> "Node":
        """With that threshold, or the nearest that it allows."""
        threshold = round(max(min(threshold, self.most), self.least), 3)
        return replace(self, phrase=replace(self.phrase, threshold=threshold))


def is_common(pretrained: Pretrained, phones: Sequence[int]) -> bool:
    """Whether running speech holds these phones too often for any threshold to help."""
    if len(phones) < _FEWEST_FREE_PHONES:
        return True
    ends, _ = best_peaks(pretrained.negative_costs, phones, -_EXACT_COST - 0.15 * len(phones))
    return len(ends) > max(2, _COMMON_AN_HOUR * pretrained.hours)


def fit_node(
    pretrained: Pretrained,
    phrase: Phrase,
    candidates_an_hour: float,
    positives: Scenes | None = None,
    near_misses: Sequence[Scenes] = (),
    start: Floats | None = None,
    parts: Scenes | None = None,
) -> Node:
    """Set `phrase`'s floor and weights. With no examples the weights are predicted.

    Weights to `start` from are the prior, and with no `positives` the phrase keeps its threshold.
    `parts` are the positives, cut short.
    """
    phones, classes, rows = pretrained.numbers(phrase.phones), pretrained.trunk.classes, pretrained.negatives
    floor = lowest_score(phones)
    ends, scores = best_peaks(pretrained.negative_costs, phones, floor)
    if phrase.needs_pause:
        is_kept = is_before_pause(rows[:, classes], ends)
        ends, scores = ends[is_kept], scores[is_kept]
    most = round(candidates_an_hour * pretrained.hours * (3 if phrase.needs_pause else 1))
    offered_most = most if phrase.needs_pause else min(most, round(_MOST_OFFERS_AN_HOUR * pretrained.hours))
    floor, stream_floor = (
        min(float(scores[count]), floor / 2.5) if len(ends) > count else floor
        for count in (most, offered_most)
    )
    ends, phrase = ends[:most], replace(phrase, floor=round(stream_floor, 2))
    prior = pretrained.predicted_weights(phones) if start is None else np.atleast_2d(start)[0].copy()
    if start is None:
        prior *= _PRIOR_SHARE if positives else 1
        prior[-len(CONTEXT_SCORES) :] = _RECORDED_CONTEXT_WEIGHTS if positives else _CONTEXT_WEIGHTS
        if phrase.needs_pause:
            prior[-len(CONTEXT_SCORES) :] = np.multiply(_PAUSE_WEIGHTS, _PAUSE_SHARE if positives else 1)

    def features(rows: Floats, ends: NDArray[Any], since: NDArray[Any] | int = 0) -> Floats:
        if not len(ends):
            return np.zeros((0, len(prior)), np.float32)
        return span_features(rows, classes, phones, ends, phrase.wait_rows, since).vectors

    def offered(scenes: Scenes, *, is_said: bool = False) -> Floats:
        examples = scenes.examples
        ends, scores = examples.best_ends(scenes.costs, phones)
        kept, since = scores >= floor, examples.firsts
        if is_said and phrase.needs_pause:
            # Speech just before it stands for a wake word, which is no context.
            kept, since = (
                kept & ~examples.is_followed,
                np.where(examples.is_preceded, examples.starts + _WAKE_ROWS, since),
            )
        return features(examples.rows, ends[kept], since[kept])

    speech = features(rows, ends)
    said = offered(positives, is_said=True) if positives else speech[:0]
    unfinished = offered(parts) if parts else speech[:0]
    rivals = np.concatenate([unfinished, *map(offered, near_misses)])
    rivals = rivals[np.argsort(-(rivals @ prior), kind="stable")[:_MOST_RIVALS]]
    least = _LOWEST_THRESHOLD if len(said) else TYPICAL_SCORE - 2 - _LOOSEST_TYPED * len(phones)
    highest = _STRICTEST_TYPED if phrase.needs_pause else inf
    if start is not None and not len(said):
        least = highest = phrase.threshold
    spreads = _spreads(len(phones), rows.shape[1] - classes - 1)
    hours = pretrained.hours * (1 if phrase.needs_pause else _RESCORING_GAIN)
    if not len(said):

        def node_with(first: Floats) -> Node:
            weights = first if start is None or start.ndim == 1 else np.stack([first, start[1]])
            return Node(phrase, weights, Tail.of(node_scores(speech, weights), hours), least, highest)

        node = node_with(prior)
        if not len(rivals):
            return node
        threshold = node.at(node.tail.threshold(1.0)).phrase.threshold
        return node_with(
            _rejecting(prior, threshold, rivals, speech, pretrained.typical_features(phones), spreads)
        )

    vectors, sizes = np.concatenate([speech, rivals, said]), [len(speech), len(rivals), len(said)]
    targets = np.repeat([0.0, 0.0, 1.0], sizes)
    weights = np.repeat([1, _OWN_NEGATIVE_WEIGHT, max(0.3, _POSITIVE_WEIGHT / len(said))], sizes)
    # The fit is not told most of the context, so that it must learn how the word differs inside a sentence.
    withheld = np.zeros_like(prior)
    withheld[-len(CONTEXT_SCORES) :] = prior[-len(CONTEXT_SCORES) :] * _WITHHELD * phrase.needs_pause
    fitted, left_out = fit_logistic(vectors, targets, weights, prior - withheld, spreads)
    fitted, left_out = fitted + withheld, left_out + vectors @ withheld
    if len(unfinished):
        both = np.stack([fitted, _finished(said, unfinished, spreads)])
        fitted, left_out = both, left_out + node_scores(vectors, both) - vectors @ fitted
    if phrase.needs_pause:
        highest = float(np.quantile(left_out[-len(said) :], _MOST_MISSED))
    return Node(phrase, fitted, Tail.of(left_out[: len(speech)], hours), least, highest)


def _finished(said: Floats, unfinished: Floats, spreads: Floats) -> Floats:
    """Weights that tell the phrase from a part of it.

    One linear node cannot both forgive a last phone that noise has masked and insist on it in quiet.
    """
    sizes = [len(unfinished), len(said)]
    counts = _PART_WEIGHT * np.repeat([1, _FINISHED_ODDS * sizes[0] / sizes[1]], sizes)
    vectors, targets = np.concatenate([unfinished, said]), np.repeat([0.0, 1.0], sizes)
    return fit_logistic(vectors, targets, counts, np.zeros_like(spreads), spreads)[0]


def _rejecting(
    weights: Floats, threshold: float, rivals: Floats, speech: Floats, typical: Floats, spreads: Floats
) -> Floats:
    """The least change that takes `rivals` under the threshold, for a phrase with no recordings of its own.

    The scores of a `typical` utterance and of other speech are held where they were, or all would fall.
    """
    held, centre = np.concatenate([typical[None], speech]), np.zeros_like(weights)
    bias = -len(PHRASE_SCORES + CONTEXT_SCORES)
    centre[bias] = threshold
    targets = np.concatenate([0.5 + 0.5 * np.tanh(held @ (weights - centre) / 2), np.zeros(len(rivals))])
    spreads = np.where(np.arange(len(spreads)) < len(spreads) + bias, spreads, 0).astype(np.float32)
    found, allowed = weights - centre, _STILL_ACCEPTED * (rivals @ weights > threshold).sum()
    for pull in _RIVAL_PULLS:
        if (rivals @ found > -_CURE_MARGIN).sum() <= allowed:
            break
        counts = np.repeat([_TYPICAL_WEIGHT, 1, pull / len(rivals)], [1, len(speech), len(rivals)])
        found, _ = fit_logistic(np.concatenate([held, rivals]), targets, counts, weights - centre, spreads)
    return found + centre


def _spreads(phone_count: int, features: int) -> Floats:
    parts = [
        ([_FEATURE_SPREAD] * features + [_SCORE_SPREAD] * len(PHONE_SCORES)) * phone_count,
        [_POOLED_SPREAD] * SEGMENTS * features,
        [_BIAS_SPREAD] + [_PHRASE_SPREAD] * (len(PHRASE_SCORES) - 1),
        [0.0] * len(CONTEXT_SCORES),
    ]
    return np.concatenate(parts, dtype=np.float32)
