"""Evidence for each sound, gathered over the labels of overlapping windows."""

from collections.abc import Sequence

from ehtnn.bundle.manifest import Manifest, SlidingSettings
from ehtnn.inference.router import LogitSource, route
from ehtnn.tree import RESERVED_LABELS, UNKNOWN

HYSTERESIS = 0.6
"""A sound lasts while it has this share of its threshold."""


class Evidence:
    """A moving average, for each label, of the confidence of the windows that were routed to it."""

    def __init__(self, settings: SlidingSettings) -> None:
        self._decay, self._windows = settings.decay, 0
        self._averages: dict[str, tuple[float, int]] = {}

    def add(self, label: str, confidence: float) -> float:
        """Take the next window's prediction, and return the confidence that its label has gathered."""
        self._windows += 1
        average, last = self._averages.get(label, (0.0, 0))
        average = average * self._decay ** (self._windows - last) + (1 - self._decay) * confidence
        self._averages[label] = average, self._windows
        # A short sound is in three windows or so, and three that are sure should make it sure.
        return 1 - (1 - average) ** 3


def informative_windows(manifest: Manifest, windows: Sequence[LogitSource]) -> Sequence[LogitSource]:
    """Those that hold a sound, if there is evidence enough; else those that hold none, if there are any.

    A clip that is mostly speech needs as much as a stream does. Any other needs what keeps a sound going.
    """
    assert isinstance(manifest.proposer, SlidingSettings)
    evidence, surplus, speech = Evidence(manifest.proposer), 0.0, 0
    sounds: list[LogitSource] = []
    others: list[LogitSource] = []
    for logits in windows:
        label, confidence, *_ = route(manifest.trees, logits)
        gathered = evidence.add(label, confidence)
        if label in RESERVED_LABELS:
            others.append(logits)
            speech += label == UNKNOWN
        else:
            sounds.append(logits)
            surplus = max(surplus, gathered / max(manifest.detector.threshold_of(label), 1e-9))
    return sounds if surplus >= (1 if speech >= len(sounds) else HYSTERESIS) else others or sounds
