"""The window that fits a corpus's speech, and the segments that clips are cut into for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, inf
from typing import Literal

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Mode, VadSettings
from ehtnn.inference.crops import focused, loudest_window
from ehtnn.inference.windows import part_spans
from ehtnn.tree import RESERVED_LABELS
from ehtnn_trainer.data.decoding import SAMPLE_RATE, Recording
from ehtnn_trainer.data.label_kinds import LONGEST_EVENT_SECONDS, Kind, share_of
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.settings import DetectionSettings

_SENTENCE_PAUSE_SECONDS = 0.8
_SURE_UTTERANCE = 0.5
_LONGEST_WINDOW_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 1.2
_EVENT_CONTEXT = 1.3


@dataclass(frozen=True)
class Windowing:
    """How a family of model windows audio, where the settings leave that open."""

    utterance_seconds: float = 3.0
    windows: Literal["speech", "trimmed", "first"] = "speech"
    """As `Mode.windows`."""


def choose_mode(
    recordings: Sequence[Recording],
    column_count: int,
    column_mode: str,
    settings: DetectionSettings,
    windowing: Windowing,
) -> Mode:
    """Speech that nearly always fits in 2.5 seconds is an event, and gets the window that just holds it."""
    spoken = [item for item in recordings if item.label not in RESERVED_LABELS]
    needed = window_holding(spoken)
    # A column's value is said once, anywhere in the sentence, so a window must hold all of it.
    fits = needed <= LONGEST_EVENT_SECONDS or column_count > 1
    if (settings.mode or ("events" if fits else "utterances")) == "utterances":
        mode = Mode(
            "utterances",
            settings.window_seconds or windowing.utterance_seconds,
            pooling="mean",
            unsure_below=_SURE_UTTERANCE,
            min_speech_seconds=settings.min_speech_seconds,
            speech_only=not share_of(Kind.SOUND, spoken),
        )
    else:
        mode = Mode("events", settings.window_seconds or needed)
    mode = replace(mode, top=settings.top)
    if column_mode == "cut":
        if column_count < 2 or mode.kind != "events":
            raise RecipeError(
                "Only events with two or more label columns can be cut. Name each with --column."
            )
        return replace(mode, windows="parts")
    if (settings.windows or windowing.windows) == "first":
        return replace(mode, windows="first")
    if windowing.windows == "trimmed":
        return replace(mode, windows="trimmed")
    focus = settings.focus_seconds or inf
    return (
        replace(mode, focus_seconds=focus) if mode.kind == "events" and focus < mode.window_seconds else mode
    )


def window_holding(recordings: Sequence[Recording]) -> float:
    """The seconds, in halves from 1 to 10, that hold the speech of most clips of ordinary labels."""
    lengths = [item.speech_seconds for item in recordings if item.label not in RESERVED_LABELS]
    # A stray noise stretches a clip's span, so the long end of the lengths is not trusted.
    needed = float(min(np.percentile(lengths, 90), 1.5 * np.median(lengths)))
    return min(max(1.0, ceil(2 * needed) / 2), _LONGEST_WINDOW_SECONDS)


def choose_vad(recordings: Sequence[Recording], mode: Mode) -> VadSettings:
    """The ending pause is longer than those inside the phrases, or a stream would cut them in two."""
    if mode.kind == "utterances":
        return VadSettings(_SENTENCE_PAUSE_SECONDS)
    pauses = [item.longest_pause_seconds for item in recordings if item.label not in RESERVED_LABELS]
    usual = float(min(np.percentile(pauses, 97), 3 * np.percentile(pauses, 75)))
    return VadSettings(round(min(max(VadSettings.pause_seconds, 1.2 * usual), _LONGEST_PAUSE_SECONDS), 2))


def example_mode(examples: Sequence[Recording], mode: Mode) -> Mode:
    """The window that the networks read. The parts of a cut clip need less than the whole does."""
    if mode.windows != "parts":
        return mode
    return replace(mode, window_seconds=min(mode.window_seconds, window_holding(examples)), windows="speech")


def one_window(samples: Floats, mode: Mode) -> Floats:
    """For those who take one window of a clip, even of an utterance."""
    size = round(mode.window_seconds * SAMPLE_RATE)
    window = samples[:size] if mode.windows == "first" else loudest_window(samples, SAMPLE_RATE, size)
    return focused(window, round(mode.focus_seconds * SAMPLE_RATE)) if mode.focus_seconds else window


def training_audio(samples: Floats, sample_rate: int, mode: Mode, is_event: bool) -> Floats:
    """The part of a clip from which training may cut windows. An event keeps some context, for shifts."""
    window = round(mode.window_seconds * sample_rate)
    if mode.windows == "first":
        return samples[:window]
    return loudest_window(samples, sample_rate, round(_EVENT_CONTEXT * window)) if is_event else samples


def encoder_mode(mode: Mode) -> Mode:
    """An encoder pools over its whole input, so its windows are trimmed to the speech and never cropped."""
    return mode if mode.windows == "first" else replace(mode, windows="trimmed", focus_seconds=None)


def in_parts(recordings: Sequence[Recording], column_count: int, mode: Mode) -> list[Recording]:
    """Each clip cut as the runtime will cut it, with each part labelled in its own column alone."""
    parts = []
    for item in recordings:
        rate = item.sample_rate
        spans = part_spans(item.samples(), rate, round(mode.window_seconds * rate), column_count)
        for index, (start, end) in enumerate(spans):
            part, value = item.excerpt(start / rate, end / rate), item.clip.value(index)
            values = tuple(value if column == index else "" for column in range(column_count))
            parts.append(replace(part, clip=part.clip._replace(label=value, parts=values)))
    return parts
