"""The search frame by frame, the search over whole spans, and a search that tries every alignment."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from ehtnn.spotting import keyword_search
from ehtnn.spotting.keyword_search import KeywordSearch, Lattice, costs_of, peaks

CLASSES = 5
PHRASES = [[1, 2, 3], [4], [2, 2], [3, 1, 4, 1]]


def posteriors(frames, seed=0):
    logits = 3 * np.random.default_rng(seed).standard_normal((frames, CLASSES), np.float32)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def spikes(classes):
    return np.where(np.arange(CLASSES) == np.array(classes)[:, None], 0, -30).astype(np.float32)


def path_score(costs, phones, frames):
    """Each phone starts at its frame. Until the next, every frame is that phone or a blank."""
    waits = (
        max(costs[at, phone], costs[at, 0]) + keyword_search._WAIT_COST
        for phone, (start, stop) in zip(phones, pairwise(frames), strict=False)
        for at in range(start + 1, stop)
    )
    return sum(costs[at, phone] for phone, at in zip(phones, frames, strict=True)) + sum(waits)


def best_score(costs, phones, end, from_start=False):
    paths = ((*earlier, end) for earlier in combinations(range(end), len(phones) - 1))
    return max(path_score(costs, phones, x) + from_start * costs[: x[0], 0].sum() for x in paths)


def incremental(rows, cuts=()):
    searcher = KeywordSearch(PHRASES)
    state = searcher.new_scores()
    return np.concatenate([searcher.advance(part, state) for part in np.split(rows, cuts)])


def lattice_of(rows, phones, **options):
    return Lattice.of(costs_of(rows).T[:, None], phones, **options)


@pytest.mark.parametrize("seed", range(3))
def test_both_searches_find_the_best_of_all_alignments(seed):
    rows = posteriors(11, seed)
    costs, found = costs_of(rows), incremental(rows)
    for number, phones in enumerate(PHRASES):
        first = len(phones) - 1
        for from_start in (True, False):
            expected = [best_score(costs, phones, end, from_start) for end in range(first, len(rows))]
            whole = lattice_of(rows, phones, from_start=from_start).arrivals[-1, 0]
            assert whole[first:] == pytest.approx(expected, abs=1e-3)
        assert found[first:, number] == pytest.approx(expected, abs=1e-3)
        assert (found[:first, number] < -1_000).all() and (whole[:first] < -1_000).all()


def test_they_agree_on_a_long_stream_however_it_is_cut():
    rows = posteriors(600)
    found = incremental(rows)
    assert np.array_equal(incremental(rows, [1, 2, 8, 300]), found)
    for number, phones in enumerate(PHRASES):
        assert lattice_of(rows, phones).arrivals[-1, 0, 4:] == pytest.approx(found[4:, number], abs=0.01)


@pytest.mark.parametrize("phones", PHRASES)
def test_the_alignment_has_the_best_score(phones):
    spans = np.stack([costs_of(posteriors(10, seed)) for seed in range(6)])
    alignments = Lattice.of(spans.transpose(2, 0, 1), phones).alignment().T
    for costs, frames in zip(spans, alignments, strict=True):
        assert frames[-1] == 9 and (np.diff(frames) > 0).all()
        assert path_score(costs, phones, frames) == pytest.approx(best_score(costs, phones, 9), abs=1e-3)


def test_a_phrase_scores_zero_only_where_it_ends_and_half_of_one_is_forgotten():
    scores = incremental(spikes([4, 0, 1, 2, 3, 0, 1, 3, 2]))[:, 0]
    assert np.flatnonzero(scores > -5).tolist() == [4] and scores[4] == 0
    assert incremental(spikes([1, 2, *[0] * 500, 3]))[-1, 0] < -9


def test_a_plateau_is_one_peak():
    scores = np.array([-9, -2, -2, -9, -6, -9, -1, 0], np.float32)
    assert (1 + np.flatnonzero(peaks(scores, -5))).tolist() == [2]
