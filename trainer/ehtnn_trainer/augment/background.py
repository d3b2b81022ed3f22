"""Long recordings of speech and noise, as negatives to train on and to calibrate thresholds with."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from ehtnn.bundle.manifest import Mode, VadSettings
from ehtnn.streaming.endpointer import segments_in
from ehtnn.tree import SILENCE, UNKNOWN
from ehtnn_exporter.progress import progress
from ehtnn_trainer.data.decoding import Recording

_BACKGROUND_SPEECH_WINDOWS = 2
_ASIDE_SHARE = 0.25
_MOST_ASIDE_SECONDS = 5 * 3_600
_LONG_SECONDS = 30


def is_background_speech(item: Recording, mode: Mode) -> bool:
    return item.label == UNKNOWN and item.speech_seconds >= _BACKGROUND_SPEECH_WINDOWS * mode.window_seconds


def set_speech_aside(recordings: Sequence[Recording], mode: Mode) -> tuple[list[Recording], list[Recording]]:
    """Those to train on, and a quarter of the background speech. A hash picks it, so an update agrees."""
    kept, aside, seconds = [], [], 0.0
    for item in recordings:
        if not mode.is_event or not is_background_speech(item, mode) or seconds > _MOST_ASIDE_SECONDS:
            kept.append(item)
            continue
        if item.seconds > _LONG_SECONDS:
            cut = (1 - _ASIDE_SHARE) * item.seconds
            kept.append(item.excerpt(0, cut))
            aside.append(item.excerpt(cut, item.seconds))
        elif hashlib.sha256(ascii(item.clip.group or item.digest).encode()).digest()[0] < 256 * _ASIDE_SHARE:
            aside.append(item)
        else:
            kept.append(item)
            continue
        seconds += aside[-1].seconds
    return kept, aside


def in_chunks(recordings: Sequence[Recording], mode: Mode, vad: VadSettings) -> list[Recording]:
    """Noise is cut into windows. Background speech is cut as a stream would cut it, by the VAD."""
    result, window = [], mode.window_seconds
    is_slow = sum(is_background_speech(item, mode) for item in recordings) > 100
    for item in progress(recordings, "Segmenting speech", unit="clip") if is_slow else recordings:
        chunks = []
        if is_background_speech(item, mode) and mode.is_event:
            chunks = speech_segments(item, mode, vad)
        elif item.seconds >= 2 * window and (item.label == SILENCE or is_background_speech(item, mode)):
            chunks = [item.excerpt(i * window, (i + 1) * window) for i in range(int(item.seconds // window))]
        result += chunks or [item]
    return result


def in_equal_chunks(item: Recording, seconds: float) -> list[Recording]:
    """As many as fit that last at least `seconds`, or else the recording itself."""
    count = int(item.seconds // seconds)
    size = item.seconds / max(1, count)
    return [item.excerpt(i * size, (i + 1) * size) for i in range(count)] if count > 1 else [item]


def speech_segments(item: Recording, mode: Mode, vad: VadSettings) -> list[Recording]:
    return [
        replace(
            item.excerpt(
                segment.samples_from, segment.samples_from + len(segment.samples) / item.sample_rate
            ),
            speech_seconds=segment.end - segment.start,
        )
        for segment in segments_in(item.samples(), mode, vad.pause_seconds, item.sample_rate)
        if len(segment.samples)
    ]
