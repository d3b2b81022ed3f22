"""The window policy: which parts of a clip the networks read, and how the windows' logits are pooled."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import inf

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import LabelTree, Manifest, SlidingSettings
from ehtnn.inference.crops import focused, loudest_start, loudest_window
from ehtnn.inference.router import LogitSource, route
from ehtnn.inference.smoothing import HYSTERESIS, Smoother
from ehtnn.inference.vad import cut_at_pauses, speech_span, speech_with_margins
from ehtnn.tree import RESERVED_LABELS, UNKNOWN

_MAX_WINDOWS = 32
_MAX_SOUND_WINDOWS = _MAX_WINDOWS // 2
_PAUSE_POWER_RATIO = 0.01
_CLIP_WINDOWS = 1.5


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
        return [speech_with_margins(window, rate) if mode.windows == "trimmed" else window]
    if mode.windows == "trimmed":
        samples = speech_with_margins(samples, rate)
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


def longest_clip(manifest: Manifest) -> float:
    """The samples beyond which a recording is also streamed, since its windows might miss an event."""
    # An utterance's windows already cover it, and "first" and "parts" are meant to ignore the rest.
    if manifest.mode.kind == "utterances" or manifest.mode.windows in ("first", "parts"):
        return inf
    # A phrase need not be the loudest speech.
    return manifest.window_size * (1 if manifest.spots_phrases else _CLIP_WINDOWS)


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


def pooled_logits(manifest: Manifest, windows: Sequence[LogitSource]) -> LogitSource:
    """A clip's logits, from those of each window that `select_windows` gave."""
    if len(windows) == 1:
        return windows[0]
    if manifest.mode.windows == "parts":
        trees = manifest.trees.values()
        part_of = {node: part for tree, part in zip(trees, windows, strict=True) for node in _names(tree)}
        return lambda node: part_of[node](node)
    if manifest.mode.kind == "sounds":
        windows = _informative_windows(manifest, windows)
    return partial(_pooled, windows, manifest.mode.pooling)


def _names(tree: LabelTree) -> list[str]:
    return [*tree.decisions, tree.deeper.name] if tree.deeper else [*tree.decisions]


def _pooled(windows: Sequence[LogitSource], pooling: str | None, node: str) -> list[float]:
    rows = np.array([logits(node) for logits in windows])
    if pooling == "max":
        # Logits are defined up to a constant, so each window's are brought to a common level first.
        return (rows - rows.mean(axis=1, keepdims=True)).max(axis=0).tolist()
    return rows.mean(axis=0).tolist()


def _informative_windows(manifest: Manifest, windows: Sequence[LogitSource]) -> Sequence[LogitSource]:
    """Those that hold a sound, if its smoothed confidence is high enough; else the others, if there are any.

    A clip that is mostly speech must reach the stream's threshold, and any other its lower, hysteresis one.
    """
    assert isinstance(manifest.proposer, SlidingSettings)
    smoother, surplus, speech = Smoother(manifest.proposer), 0.0, 0
    sounds: list[LogitSource] = []
    others: list[LogitSource] = []
    for logits in windows:
        label, confidence, *_ = route(manifest.trees, logits)
        smoothed = smoother.add(label, confidence)
        if label in RESERVED_LABELS:
            others.append(logits)
            speech += label == UNKNOWN
        else:
            sounds.append(logits)
            surplus = max(surplus, smoothed / max(manifest.detector.threshold_of(label), 1e-9))
    return sounds if surplus >= (1 if speech >= len(sounds) else HYSTERESIS) else others or sounds
