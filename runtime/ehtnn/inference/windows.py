"""Which parts of a clip the network sees."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Manifest
from ehtnn.inference.activity import (
    cut_at_pauses,
    focused,
    loudest_start,
    loudest_window,
    speech_span,
    trimmed,
)

if TYPE_CHECKING:
    from ehtnn.streaming.endpointer import Sound

_MAX_WINDOWS = 32
_SHIFTS_A_SECOND = 50
_PAUSE_POWER_RATIO = 0.01


def select_windows(manifest: Manifest, samples: Floats) -> list[Floats]:
    """For an event, its one window. For an utterance, half-overlapping windows over the speech."""
    size, rate, mode = manifest.window_size, manifest.sample_rate, manifest.mode
    if mode.windows == "first":
        return [samples[:size]]
    if mode.windows == "parts":
        return [samples[start:end] for start, end in part_spans(samples, rate, size, len(manifest.trees))]
    if mode.kind == "events":
        window = loudest_window(samples, rate, size) if len(samples) > size else samples
        if focus := manifest.focus_size:
            window = focused(window, focus)
        return [trimmed(window, rate) if mode.windows == "trimmed" else window]
    if mode.windows == "trimmed":
        samples = trimmed(samples, rate)
    if len(samples) <= size:
        return [samples]
    start, end = speech_span(samples, rate)
    if end - start <= size:
        return [loudest_window(samples, rate, size)]
    count = int(np.ceil(2 * (end - start - size) / size)) + 1
    windows = [samples[at : at + size] for at in np.linspace(start, end - size, count, dtype=int)]
    powers = np.array([window.var() for window in windows])
    loudest = np.argsort(-powers, kind="stable")[:_MAX_WINDOWS]
    return [windows[i] for i in sorted(loudest) if powers[i] >= _PAUSE_POWER_RATIO * powers.max()]


def condensed(manifest: Manifest, stretches: Iterator[Floats]) -> Floats:
    """A recording, cut down as it is read to the parts that `select_windows` could choose."""
    kept, size = next(stretches), manifest.window_size
    most = size if manifest.mode.kind == "events" else size * _MAX_WINDOWS // 2
    for stretch in () if manifest.mode.windows == "first" else stretches:
        if len(kept) > most + 2 * size:
            # The end stays too, since a word may lie across the joint.
            best = loudest_window(kept, manifest.sample_rate, most)
            kept = np.concatenate([best, np.zeros(size, np.float32), kept[-size:]])
        kept = np.concatenate([kept, stretch])
    return kept


def sound_windows(manifest: Manifest, sound: "Sound") -> list[Floats]:
    """A sound that may be a command is heard three times, a little shifted, which evens out noise."""
    windows, hop = select_windows(manifest, sound.samples), manifest.sample_rate // _SHIFTS_A_SECOND
    if not sound.whole or (manifest.mode.kind, manifest.mode.windows) != ("events", "speech"):
        return windows
    (window,) = windows
    return (
        [window, window[7 * hop // 3 :], window[2 * hop // 3 : -2 * hop]]
        if len(window) > 8 * hop
        else windows
    )


def part_spans(samples: Floats, sample_rate: int, size: int, count: int) -> list[tuple[int, int]]:
    """The loudest window, cut at its pauses."""
    first = loudest_start(samples, sample_rate, size)
    spans = cut_at_pauses(samples[first : first + size], sample_rate, count)
    return [(first + start, first + end) for start, end in spans]
