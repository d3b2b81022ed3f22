"""Test-time augmentation: the trunk runs again on shifted and warped copies of a borderline candidate.

A node's score moves by over a logit when the same audio meets the trunk's stride at another phase. A false
accept is mostly the luckiest of thousands of such draws, and falls back when it is drawn again.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd
from ehtnn.spotting.trunk import STRIDE, Trunk

_VIEWS = ((4, 1.0), (6, 1.07), (3, 0.87))
"""Each has a shift in frames and a VTLP factor."""


def band_warp(frontend: FrontEnd, factor: float, offsets: ArrayLike = 0.0) -> Floats:
    """The matrix that multiplies log-mel frames' frequencies by `factor`, and moves bands by `offsets`."""
    hertz, bands = frontend.band_edges()[1:-1], np.arange(frontend.bands)
    source = np.clip(np.interp(hertz / factor, hertz, bands) + offsets, 0, bands[-1])
    return np.maximum(0, 1 - np.abs(source - bands[:, None])).astype(np.float32)


def views_of(trunk: Trunk, frames: Floats) -> Iterator[tuple[Floats, int]]:
    """The rows of each copy of `frames`, and about how many rows later everything comes in it."""
    for shift, factor in _VIEWS:
        shifted = np.pad(frames, ((shift, -shift % STRIDE), (0, 0)), "edge")
        yield trunk.rows(shifted @ band_warp(trunk.frontend, factor)), shift // STRIDE
