"""Which of a stream's classified sounds are reported.

Nearly every false accept is a word of somebody's talk. So only a sure command is reported at once.
A doubtful one waits, and counts if nobody talks just before or after it.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, inf

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode
from ehtnn.errors import UsageError
from ehtnn.inference.router import TOO_LITTLE_SPEECH, Prediction
from ehtnn.streaming.sounds import Sound
from ehtnn.tree import SILENCE, UNKNOWN

QUIET_SECONDS = 0.8
DEFAULT_SENSITIVITY = 0.5
DEFAULT_WAKE_SECONDS = 5.0
_SENSITIVITY_LOG_ODDS = 6.0
_DOUBT_IN_TALK = 0.1  # The share of a sure command's doubt that one in the midst of talk may have.
_LONGEST_PAUSE = 3.0
_TAIL_SECONDS = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Event:
    label: str
    confidence: float
    start: float
    """Seconds from the start of the stream."""
    end: float
    path: tuple[str, ...]
    columns: Mapping[str, str]
    samples: Floats = field(repr=False, compare=False)
    """What the model heard, at its own sample rate."""
    top: tuple[tuple[str, float], ...] = ()
    doubt: str | None = None
    """These two are as in a `Prediction`."""


def moved_threshold(threshold: float, sensitivity: float) -> float:
    """A threshold as it is stored at 0.5. Its odds are 20 times as high at 0, and as low at 1."""
    if not 0 <= sensitivity <= 1:
        raise UsageError(f"sensitivity is {sensitivity}. Give a number from 0 to 1.")
    raised = threshold * exp(_SENSITIVITY_LOG_ODDS * (DEFAULT_SENSITIVITY - sensitivity))
    return raised / (raised + 1 - threshold)


class Judge:
    def __init__(self, mode: Mode, sensitivity: float = DEFAULT_SENSITIVITY) -> None:
        self._least = moved_threshold(mode.min_confidence, sensitivity)
        self._sure = moved_threshold(mode.sure_confidence, sensitivity)
        self._talk_ended, self._talk_seconds = -inf, 0.0
        self._last = ("", -inf)
        self.doubtful: Event | None = None

    def hear(self, sound: Sound, heard: Prediction) -> list[Event]:
        events = self.wait(sound.start)
        if heard.doubt == TOO_LITTLE_SPEECH:
            log.info("At %.2f s there was too little speech to tell.", sound.start)
        if heard.label == SILENCE or heard.doubt == TOO_LITTLE_SPEECH:
            return events
        if heard.label == UNKNOWN or heard.confidence < self._least or not sound.whole:
            self._note_talk(sound)
            return events
        events += self.wait(inf)  # One command after another is not talk.
        start, end = round(sound.start, 3), round(sound.end, 3)
        event = Event(
            heard.label,
            heard.confidence,
            start,
            end,
            heard.path,
            heard.columns,
            sound.samples,
            heard.top,
            heard.doubt,
        )
        # The end of a word can come after a gap, as the s of "yes" does, and pass for the word again.
        is_tail = self._last[0] == heard.label and end - self._last[1] < _TAIL_SECONDS
        self._last = heard.label, end
        is_in_talk = self._sure and sound.start - self._talk_ended < QUIET_SECONDS
        is_sure = 1 - heard.confidence <= (1 - self._sure) * (_DOUBT_IN_TALK if is_in_talk else 1)
        is_wary = self._sure and self._is_wary(sound)
        if is_sure and not is_wary:
            return [*events, event]
        if (is_sure or not is_wary) and not is_tail:
            self.doubtful = event
        return events

    def _is_wary(self, sound: Sound) -> bool:
        """The longer somebody has talked, the longer a pause it takes to show that they have finished."""
        return sound.start - self._talk_ended < min(
            max(QUIET_SECONDS, 2 * self._talk_seconds), _LONGEST_PAUSE
        )

    def _note_talk(self, sound: Sound) -> None:
        self._talk_seconds = (self._talk_seconds if self._is_wary(sound) else 0) + sound.end - sound.start
        self._talk_ended, self.doubtful = sound.end, None

    def wait(self, quiet_until: float) -> list[Event]:
        event = self.doubtful
        if event is None or quiet_until - event.end < QUIET_SECONDS:
            return []
        self.doubtful = None
        return [event]


class WakeFilter:
    """Lets events through only for a while after a wake label, which is itself reported."""

    def __init__(self, label: str, seconds: float) -> None:
        if not seconds > 0:
            raise UsageError(f"wake_seconds is {seconds}. Give a number above zero.")
        self._label, self._seconds, self._awake_until = label, seconds, -inf

    def __call__(self, event: Event) -> bool:
        if event.label == self._label:
            self._awake_until = event.end + self._seconds
        return event.start <= self._awake_until
