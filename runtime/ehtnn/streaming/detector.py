"""The last step of a stream: which labelled candidates are reported."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import exp, inf
from numbers import Real
from typing import TypedDict, Unpack

from ehtnn.bundle.manifest import Manifest
from ehtnn.errors import UsageError
from ehtnn.inference.smoothing import HYSTERESIS
from ehtnn.streaming.events import Event
from ehtnn.tree import RESERVED_LABELS

DEFAULT_SENSITIVITY = 0.5
DEFAULT_WAKE_SECONDS = 5.0
OTHER_LABELS = "*"
_AWAKE_THRESHOLD = 0.1
"""A phrase's threshold is set for hours of conversation. Just after a wake word, it is expected."""
_OVERLAP_SECONDS = 0.25  # The spans of a phrase that is said twice with no gap can overlap this much.
_SENSITIVITY_LOG_ODDS = 6.0
_LOWEST_STRICT_THRESHOLD = 0.9


class StreamOptions(TypedDict, total=False):
    sensitivity: float | Mapping[str, float]
    """From 0 to 1, and 0.5 by default. Higher gives fewer misses and more false accepts.

    A mapping sets it by label, and its key "*" stands for the labels that it does not name.
    """
    wake: str | Iterable[str] | None
    """One or several labels after which, for `wake_seconds`, the others count. With `()` they always do.

    In a model with sentences, the default is those of its phrases that are among `labels`.
    """
    wake_seconds: float
    labels: str | Iterable[str] | None
    """Report only these, and the wake labels. The default is every label."""
    report_unknown: bool
    """Report speech after a wake label that matched nothing, as `_unknown_`."""
    endings: bool
    """Report each sound again when it has ended, with `Event.ended` set. Words have no second report."""


def moved_threshold(threshold: float, sensitivity: float) -> float:
    """The stored threshold at a sensitivity of 0.5. Its odds are 20 times as high at 0, and as low at 1."""
    raised = threshold * exp(_SENSITIVITY_LOG_ODDS * (DEFAULT_SENSITIVITY - sensitivity))
    # No factor moves odds of zero, so there is also a floor that rises as the sensitivity falls.
    floor = _LOWEST_STRICT_THRESHOLD * (1 - sensitivity / DEFAULT_SENSITIVITY)
    return max(raised / (raised + 1 - threshold), floor)


class Detector:
    """Applies each label's threshold, the refractory period, the active labels and the wake labels.

    Raises `UsageError` for a label that the model lacks, or an option that is out of range.
    """

    def __init__(self, manifest: Manifest, **options: Unpack[StreamOptions]) -> None:
        if unknown := options.keys() - StreamOptions.__annotations__.keys():
            raise TypeError(f"A stream has no option {min(unknown)!r}.")
        self._manifest, self._settings = manifest, manifest.detector
        self._phrases = frozenset(manifest.phrase_labels)
        self._sensitivities = self._by_label(options.get("sensitivity", DEFAULT_SENSITIVITY))
        self._named_wake = self._spelt(options.get("wake"))
        self._wake_seconds = options.get("wake_seconds", DEFAULT_WAKE_SECONDS)
        if not self._wake_seconds > 0:
            raise UsageError(f"wake_seconds is {self._wake_seconds}. Give a number above zero.")
        self.reports_unknown = options.get("report_unknown", False)
        if self.reports_unknown and self._named_wake is None and not manifest.wake_labels:
            raise UsageError("Unknown speech is reported only after a wake word. Name one, with wake.")
        self._reports_endings = options.get("endings", False)
        self.set_labels(options.get("labels"))
        self.reset()

    def reset(self) -> None:
        """Forget earlier events."""
        self._last_end: dict[str, float] = {}
        self._sounds: dict[str, Event] = {}
        self.last_event_end = -inf
        self.last_wake: Event | None = None

    def set_labels(self, labels: str | Iterable[str] | None) -> None:
        """Report only these and the wake labels, or with None every label."""
        self._labels = active = self._spelt(labels)
        own = frozenset(label for label in self._manifest.wake_labels if active is None or label in active)
        self.wake_labels = own if self._named_wake is None else self._named_wake

    def is_active(self, label: str) -> bool:
        return self._labels is None or label in self._labels or label in self.wake_labels

    def is_awake(self, seconds: float) -> bool:
        """Whether a span that starts at this time counts. With no wake label, it always does."""
        woke_at = self.last_wake.end if self.last_wake else -inf
        return not self.wake_labels or seconds <= woke_at + self._wake_seconds

    def threshold(self, label: str, min_confidence: float = 0.0) -> float:
        """The confidence that a label needs at its sensitivity."""
        stored = self._settings.threshold_of(label)
        if self.wake_labels and label not in self.wake_labels and label in self._phrases:
            stored = min(stored, _AWAKE_THRESHOLD)
        stored = max(stored, min_confidence)
        return moved_threshold(stored, self._sensitivities.get(label, self._sensitivities[OTHER_LABELS]))

    def accepts(self, event: Event, min_confidence: float = 0.0) -> bool:
        """Whether to report a labelled candidate. Call it once for each, in the order of their offers."""
        label = event.label
        if (sound := self._sounds.get(label)) and event.end <= sound.end + self._settings.refractory_seconds:
            if event.confidence >= HYSTERESIS * self.threshold(label):
                confidence = max(sound.confidence, event.confidence)
                self._sounds[label] = replace(sound, end=event.end, confidence=confidence)
            return False
        if (
            label in RESERVED_LABELS
            or not self.is_active(label)
            or event.confidence < self.threshold(label, min_confidence)
            or self._repeats(event)
        ):
            return False
        if label in self.wake_labels:
            self.last_wake = event
        elif not self.is_awake(event.start):
            return False
        self._last_end[label] = self.last_event_end = event.end
        if self._manifest.mode.has_duration:
            self._sounds[label] = event
        return True

    def _repeats(self, event: Event) -> bool:
        """A keyword search can stretch the same utterance, to end on some much later sound."""
        last_end = self._last_end.get(event.label, -inf)
        overlaps = event.label in self._phrases and event.start < last_end - _OVERLAP_SECONDS
        return overlaps or event.end <= last_end + self._settings.refractory_seconds

    def endings(self, now: float) -> list[Event]:
        """Close the sounds that have paused for long enough, and return them if that was asked for."""
        pause = self._settings.refractory_seconds
        ended = [self._sounds.pop(label) for label, x in [*self._sounds.items()] if now > x.end + pause]
        return [replace(sound, ended=True) for sound in ended if self._reports_endings]

    def accepts_unknown(self, start: float) -> bool:
        """Whether to report unmatched speech that starts at this time. No event may have come of it."""
        return self.reports_unknown and start >= self.last_event_end and self.is_awake(start)

    def _spelt(self, labels: str | Iterable[str] | None) -> frozenset[str] | None:
        if labels is None:
            return None
        return frozenset(map(self._manifest.spelling_of, [labels] if isinstance(labels, str) else labels))

    def _by_label(self, sensitivity: float | Mapping[str, float]) -> dict[str, float]:
        given = sensitivity if isinstance(sensitivity, Mapping) else {OTHER_LABELS: sensitivity}
        found = {OTHER_LABELS: DEFAULT_SENSITIVITY}
        for label, value in given.items():
            if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise UsageError(f"sensitivity is {value!r}. Give a number from 0 to 1.")
            found[label if label == OTHER_LABELS else self._manifest.spelling_of(label)] = float(value)
        return found
