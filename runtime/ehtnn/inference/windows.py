"""The window policy: which parts of a clip the networks read."""

from collections.abc import Iterator

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Manifest
from ehtnn.inference.crops import focused, loudest_start, loudest_window
from ehtnn.inference.vad import cut_at_pauses, speech_span, trimmed

_MAX_WINDOWS = 32
_MAX_SOUND_WINDOWS = _MAX_WINDOWS // 2
_PAUSE_POWER_RATIO = 0.01


def select_windows(manifest: Manifest, samples: Floats) -> list[Floats]:
    """For an event, its one window. For an utterance, half-overlapping windows over the speech.

    For sounds, the windows that a stream would offer.
    """
    size, rate, mode = manifest.window_size, manifest.sample_rate, manifest.mode
    if mode.kind == "sounds":
        hop = manifest.hop_size
        padded = np.pad(loudest_window(samples, rate, size * _MAX_SOUND_WINDOWS), (size - hop, size - 1))
        return [padded[at : at + size] for at in range(0, len(padded) - size + 1, hop)] or [samples]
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


def condensed(manifest: Manifest, chunks: Iterator[Floats]) -> Floats:
    """A recording, cut down as it is read to the parts that `select_windows` could choose."""
    kept, size = next(chunks), manifest.window_size
    most = size if manifest.mode.kind == "events" else size * _MAX_WINDOWS // 2
    for chunk in () if manifest.mode.windows == "first" else chunks:
        if len(kept) > most + 2 * size:
            # The end stays too, since a word may lie across the joint.
            best = loudest_window(kept, manifest.sample_rate, most)
            kept = np.concatenate([best, np.zeros(size, np.float32), kept[-size:]])
        kept = np.concatenate([kept, chunk])
    return kept


def part_spans(samples: Floats, sample_rate: int, size: int, count: int) -> list[tuple[int, int]]:
    """The loudest window, cut at its pauses."""
    first = loudest_start(samples, sample_rate, size)
    spans = cut_at_pauses(samples[first : first + size], sample_rate, count)
    return [(first + start, first + end) for start, end in spans]
