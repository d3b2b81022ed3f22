"""Training examples: each recording in many voices and scenes, as the trunk's rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.creating.augmentation import FRONTEND, Augmenter, Draw, levelled
from ehtnn.inference.vad import trim
from ehtnn.spotting.keyword_search import Lattice, costs_of
from ehtnn.spotting.trunk import STEP_FRAMES, STRIDE, Trunk

_LEAD_FRAMES, _TAIL_FRAMES = 52, 60
_TEMPO = (0.68, 1.45)
_NEIGHBOUR_CHANCE = 0.2
_PART = (0.45, 0.68)
_LATEST_ROWS = 6


class Examples(NamedTuple):
    """Beside `rows`, each array has one item an example."""

    rows: Floats
    firsts: NDArray[Any]
    """Its first row."""
    starts: NDArray[Any]
    stops: NDArray[Any]
    """The rows during which the recording plays."""
    is_preceded: NDArray[Any]
    is_followed: NDArray[Any]
    """By other speech at the same level."""

    def costs(self, classes: int) -> Floats:
        """For a `Lattice`: one span an example, which ends just after its recording. Blanks pad it."""
        length = int((self.stops - self.starts).max()) + _LATEST_ROWS + 1
        places = self.stops[:, None] + _LATEST_ROWS + np.arange(1 - length, 1)
        costs = costs_of(self.rows[:, :classes][np.maximum(places, 0)])
        costs[places < self.starts[:, None] - 1] = np.where(np.arange(classes) == 0, 0, -20)
        return np.ascontiguousarray(costs.transpose(2, 0, 1))

    def best_ends(self, costs: Floats, phones: Sequence[int]) -> tuple[NDArray[Any], Floats]:
        """In each example, the row at which the phrase ends best, and that search score."""
        scores = Lattice.of(costs, phones).arrivals[-1]
        return self.stops + _LATEST_ROWS + 1 - scores.shape[1] + scores.argmax(axis=1), scores.max(axis=1)


def speech_frames(samples: Floats) -> Floats:
    """A recording's `levelled` frames, from its first phone to its last."""
    return levelled(np.pad(trim(samples, FRONTEND.sample_rate), FRONTEND.fft_size), trim=False)


def fragments_of(augmenter: Augmenter, count: int, seed: int) -> list[Floats]:
    """Word-like chunks of running speech, cut at dips in its level and slowed, as if said alone."""
    fragments = []
    for number in range(count):
        draw = Draw((seed, number))
        power, length = augmenter.talker(100, draw) + np.float32(1e-9), 15 + draw.index(35)
        level = np.log(power.sum(axis=1))
        first = int(level[:30].argmin())
        stop = first + length + int(level[first + length :][:20].argmin())
        slowed = np.log(power[np.arange(first, stop, draw.between(0.6, 1)).astype(np.intp)])
        fragments.append(slowed - np.log(np.exp(slowed).sum(axis=1).mean()))
    return fragments


def examples_of(
    recordings: Sequence[Floats],
    count: int,
    trunk: Trunk,
    augmenter: Augmenter,
    seed: Sequence[int],
    *,
    in_part: bool = False,
    strength: float = 1.0,
) -> Examples:
    """`count` examples of `speech_frames`, taken in turn. With `in_part`, of only their starts or ends."""
    order, scenes, facts, at = np.random.default_rng(seed).permutation(len(recordings)), [], [], 0
    for number in range(count):
        frames, draw = recordings[order[number % len(order)]], Draw((*seed, number), strength)
        if in_part:
            kept = max(2, int(len(frames) * draw.between(*_PART)))
            frames = frames[:kept] if draw.chance(0.7) else frames[-kept:]
        length = max(2, int(len(frames) / (draw.ratio(*_TEMPO) if draw.chance(0.6) else 1)))
        start = _LEAD_FRAMES + draw.index(STEP_FRAMES)
        stop = start + length
        power = np.zeros(((stop + _TAIL_FRAMES) // STEP_FRAMES * STEP_FRAMES, FRONTEND.bands), np.float32)
        power[start:stop] = augmenter.voice(frames, length, draw)
        if is_preceded := draw.chance(_NEIGHBOUR_CHANCE):
            power[:start] = augmenter.talker(start, draw)
        if is_followed := draw.chance(_NEIGHBOUR_CHANCE):
            power[stop:] = augmenter.talker(len(power) - stop, draw)
        scenes.append(augmenter.recorded(augmenter.in_scene(power, 0, start, draw), draw))
        facts.append((at // STRIDE, (at + start) // STRIDE, (at + stop) // STRIDE, is_preceded, is_followed))
        at += len(power)
    firsts, starts, stops, preceded, followed = np.array(facts).T
    return Examples(trunk.rows(np.concatenate(scenes)), firsts, starts, stops, preceded > 0, followed > 0)
