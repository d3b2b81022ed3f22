"""Posterior smoothing for sounds, over the predictions of overlapping windows."""

from ehtnn.bundle.manifest import SlidingSettings

HYSTERESIS = 0.6
"""A sound lasts while it has this share of its threshold."""


class Smoother:
    """A moving average, for each label, of the confidence of the windows that were routed to it."""

    def __init__(self, settings: SlidingSettings) -> None:
        self._decay, self._windows = settings.decay, 0
        self._averages: dict[str, tuple[float, int]] = {}

    def add(self, label: str, confidence: float) -> float:
        """Take the next window's prediction, and return its label's smoothed confidence."""
        self._windows += 1
        average, last = self._averages.get(label, (0.0, 0))
        average = average * self._decay ** (self._windows - last) + (1 - self._decay) * confidence
        self._averages[label] = average, self._windows
        # A short sound is in three windows or so, and three that are sure should make it sure.
        return 1 - (1 - average) ** 3
