"""The gate before the trunk: is there anything but steady background?"""

from dataclasses import replace
from functools import cache

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.frontend import FrontEnd

_BANDS, _HOP_SECONDS = 8, 0.04
_RISE = np.float32(4.5)  # Hiss exceeds its mean by this much in some band about once a minute.
_ADAPTING = np.float32(0.15)
_FASTEST_GROWTH = np.float32(1.25)
_SILENCE = np.float32(1e-6)


@cache
def _coarse(frontend: FrontEnd) -> FrontEnd:
    return replace(frontend, bands=_BANDS, hop_size=round(_HOP_SECONDS * frontend.sample_rate))


class Gate:
    """Tracks the background's power in a few bands, on a quarter of the trunk's frames."""

    def __init__(self, frontend: FrontEnd) -> None:
        self._power = _coarse(frontend).power
        self._background: Floats | None = None

    def is_active(self, samples: Floats) -> bool:
        """Call it with blocks of audio in their order. The first counts as active."""
        power, background = self._power(samples), self._background
        mean = np.add.reduce(power) / np.float32(len(power)) + _SILENCE
        if background is None:
            self._background = mean
            return True
        # It falls at once and rises slowly, so speech never passes for background.
        target = np.minimum(background + _ADAPTING * (mean - background), _FASTEST_GROWTH * background)
        self._background = np.minimum(target, 2 * mean)
        return bool((power > _RISE * background).any())
