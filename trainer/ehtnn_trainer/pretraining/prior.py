"""Tables that predict a phrase's node from its phones, so that a typed phrase needs no recording.

They are one logistic regression over thousands of phrases that are cut from transcripts: where each was
really said, against the spans that the keyword search likes best elsewhere.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from ehtnn.audio.samples import Floats
from ehtnn.creating.fitting.false_accepts import best_peaks, lowest_score
from ehtnn.creating.pretrained import SPAN_ROWS
from ehtnn.spotting.keyword_search import Lattice, costs_of
from ehtnn.spotting.phrase_features import CONTEXT_SCORES, PHONE_SCORES, PHRASE_SCORES, span_features
from ehtnn_exporter.progress import progress

_PHONES = (5, 12)
_SEARCHED_SPANS, _MOST_TRUE = 120, 6
_RANKS = np.array([0, 1, 2, 3, 6, 12, 30, 80, 200])
"""One false span is drawn between each two of these ranks, and stands for all that are there."""
_SLACK = np.arange(-3, 4)
_TABLE_PENALTY, _INTERCEPT_PENALTY = 150.0, 0.3
_ITERATIONS = 60
_FEWEST_PHRASES = 100

log = logging.getLogger("ehtnn.trainer")


def fit_prior(
    rows: Floats, transcripts: Sequence[NDArray[Any]], classes: int, phrase_count: int, seed: int
) -> dict[str, Floats]:
    """`rows` are the trunk's for spans of `SPAN_ROWS`, and `transcripts` the phones of each span."""
    examples = list(_examples(rows, transcripts, classes, phrase_count, np.random.default_rng(seed)))
    width = rows.shape[1] - classes - 1 + len(PHONE_SCORES)
    if sum(counts.max() > 0 for *_, counts in examples) < _FEWEST_PHRASES:
        log.warning("The trunk finds too few phrases to fit a prior, so typed ones get the search's score.")
        return _search_alone(classes, width)
    parts = np.concatenate([x[:, : len(phones) * width].reshape(-1, width) for phones, x, _ in examples])
    whole = np.concatenate(
        [x[:, -len(PHRASE_SCORES + CONTEXT_SCORES) : -len(CONTEXT_SCORES)] for _, x, _ in examples]
    )
    counts = np.concatenate([counts for *_, counts in examples])
    truth, counts = counts < 0, np.abs(counts)
    phrase = np.repeat(np.arange(len(examples)), [len(x) for _, x, _ in examples])
    owner = np.repeat(np.arange(len(truth)), np.array([len(phones) for phones, *_ in examples])[phrase])
    keys = np.concatenate(
        [np.tile(np.transpose([p, [0, *p[:-1]], [*p[1:], 0]]), (len(x), 1)) for p, x, _ in examples]
    )
    # Each phone's weights are the sum of four rows: a shared one, its own, and one for each neighbour.
    keys = np.column_stack([np.zeros(len(keys), int), keys + 1 + classes * np.arange(3)])
    ones = np.ones(keys.size, np.float32)
    lookup = sparse.csr_array(
        (ones, keys.ravel(), np.arange(0, keys.size + 1, 4)), (len(keys), 1 + 3 * classes)
    )
    sizes = np.cumsum([lookup.shape[1] * width, whole.shape[1], len(examples)])
    penalty = np.full(sizes[-1], _TABLE_PENALTY)
    penalty[:width] = penalty[sizes[0] : sizes[1]] = 1
    penalty[sizes[1] :] = _INTERCEPT_PENALTY
    curvature = np.concatenate([(lookup.T @ parts**2).ravel(), (whole**2).sum(axis=0), np.bincount(phrase)])
    scale = (penalty + 0.1 * curvature) ** -0.5

    def loss(scaled: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        values = scaled * scale
        table, shared, intercepts = np.split(values.astype(np.float32), sizes[:-1])
        by_phone = np.einsum("ij,ij->i", lookup @ table.reshape(-1, width), parts)
        logits = np.bincount(owner, by_phone) + whole @ shared + intercepts[phrase]
        error = (counts * (expit(logits) - truth)).astype(np.float32)
        slopes = [
            (lookup.T @ (parts * error[owner, None])).ravel(),
            error @ whole,
            np.bincount(phrase, error),
        ]
        total = counts @ (np.logaddexp(0, logits) - truth * logits) + 0.5 * penalty @ values**2
        return total, (np.concatenate(slopes) + penalty * values) * scale

    found = minimize(loss, np.zeros(sizes[-1]), jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    table, shared, _ = np.split((found.x * scale).astype(np.float32), sizes[:-1])
    own, previous, following = table[width:].reshape(3, classes, width)
    said = lookup[:, 1 : 1 + classes].T.multiply(truth[owner]).tocsr()
    typical = said @ parts / np.maximum(1, said.sum(axis=1))[:, None]
    shared[0] = 0
    return {
        "own": own + table[:width],
        "previous": previous,
        "next": following,
        "phrase": shared,
        "typical": typical,
    }


def _search_alone(classes: int, width: int) -> dict[str, Floats]:
    tables = {name: np.zeros((classes, width), np.float32) for name in ("own", "previous", "next", "typical")}
    tables["own"][:, -len(PHONE_SCORES) :] = np.isin(PHONE_SCORES, ("cost", "wait"))
    return tables | {"phrase": np.zeros(len(PHRASE_SCORES), np.float32)}


def _examples(
    rows: Floats, transcripts: Sequence[NDArray[Any]], classes: int, count: int, random: np.random.Generator
) -> Iterator[tuple[list[int], Floats, NDArray[Any]]]:
    """For each phrase: its phones, its spans' features, and the false ones that each stands for, or -1."""
    costs = np.ascontiguousarray(costs_of(rows[:, :classes]).T).reshape(classes, -1, SPAN_ROWS)
    texts = ["".join(map(chr, phones)) for phones in transcripts]
    places = [
        Lattice.of(costs[:, span : span + 1], [*phones, 0], from_start=True).alignment()[:, 0]
        for span, phones in enumerate(transcripts)
    ]
    long_enough = np.flatnonzero([len(text) > _PHONES[1] for text in texts])
    drawn = random.choice(long_enough, count if len(long_enough) else 0)
    for span in progress(drawn, "Fitting the prior of typed phrases"):
        length = random.integers(*_PHONES)
        text = texts[span][random.integers(len(texts[span]) - length) :][:length]
        phones, holding = [*map(ord, text)], [at for at, other in enumerate(texts) if text in other]
        said = np.array(holding[:_MOST_TRUE])
        ends = np.array([places[at][texts[at].index(text) + length - 1] for at in said])
        near = np.clip(ends[:, None] + _SLACK, 0, SPAN_ROWS - 1)
        scores = np.take_along_axis(Lattice.of(costs[:, said], phones).arrivals[-1], near, axis=1)
        true = SPAN_ROWS * said + near[np.arange(len(said)), scores.argmax(axis=1)]
        first = random.integers(max(1, len(texts) - _SEARCHED_SPANS))
        false, found = best_peaks(costs[:, first:][:, :_SEARCHED_SPANS], phones, lowest_score(phones))
        is_false = ~np.isin(first + false // SPAN_ROWS, holding)
        false, found = SPAN_ROWS * first + false[is_false], found[is_false]
        # One floor for both kinds, or a low search score would seem a sign of truth.
        true = true[
            scores.max(axis=1) >= (found[_RANKS[-1]] if len(found) > _RANKS[-1] else lowest_score(phones))
        ]
        spans = _RANKS[len(false) >= _RANKS]
        ranks = random.integers(spans[:-1], spans[1:])
        if len(true):
            vectors = span_features(rows, classes, phones, np.concatenate([true, false[ranks]])).vectors
            yield phones, vectors, np.concatenate([-np.ones(len(true)), np.diff(spans)])
