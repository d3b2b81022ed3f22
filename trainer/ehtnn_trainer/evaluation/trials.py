"""Driving a real stream through a scene, and scoring its events at any sensitivity.

A stream's candidates do not depend on its sensitivity. So the audio is run once, and a `Detector` for each
sensitivity is then given the candidates that the stream's own detector got.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from statistics import NormalDist, fmean
from typing import NamedTuple, Unpack

import numpy as np

from ehtnn import Model
from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Manifest
from ehtnn.creating.scenes import Placed, Scene
from ehtnn.streaming.detector import Detector, StreamOptions
from ehtnn.streaming.events import Event
from ehtnn.tree import RESERVED_LABELS, UNKNOWN

LATEST_SECONDS = 1.5
"""An event is near a phrase if it is returned between the phrase's start and this long after its end."""
_TIMING_SECONDS = 0.01
_NO_SAMPLES = np.zeros(0, np.float32)


class Offer(NamedTuple):
    """A labelled candidate, as the stream gave it to its detector."""

    event: Event
    min_confidence: float
    seconds: float
    """How much audio had been fed."""


@dataclass(frozen=True)
class Trial:
    """One phrase in one scene. `label` is `_unknown_` for a phrase that should bring no event."""

    scene: str
    label: str
    start: float
    due: float
    """When its delay starts to count: at the end of a phrase, or at the onset of a sound."""
    offers: Sequence[Offer]

    def reported(self, detector: Detector) -> list[Offer]:
        return [offer for offer in _accepted(self.offers, detector) if offer.seconds > self.start]


@dataclass(frozen=True)
class Negatives:
    """One stream of audio that holds no phrase."""

    scene: str
    seconds: float
    offers: Sequence[Offer]


def run_trial(
    model: Model, scene: str, label: str, placed: Placed, **options: Unpack[StreamOptions]
) -> Trial:
    """Feed a new stream until no event could be near the phrase, in 10 ms chunks from the phrase's start."""
    first, last, step = (
        round(seconds * model.sample_rate)
        for seconds in (placed.start, placed.end + LATEST_SECONDS, _TIMING_SECONDS)
    )
    samples, tap = placed.samples[:last], _Tap(model, options)
    tap.feed(samples[:first])
    start = tap.seconds
    for at in range(first, len(samples), step):
        tap.feed(samples[at : at + step])
    due = placed.start if model.manifest.mode.has_duration else placed.end
    return Trial(scene, label, start, due, tap.offers)


def run_negatives(model: Model, scene: str, blocks: Iterable[Floats]) -> Negatives:
    tap = _Tap(model, {})
    for block in blocks:
        tap.feed(block)
    tap.stream.flush()
    return Negatives(scene, tap.seconds, tap.offers)


def in_turns(
    recordings: Iterable[Floats], scenes: Sequence[Scene], size: int
) -> Iterator[tuple[Scene, list[Floats]]]:
    """Deal recordings to the scenes in rotation, about `size` samples at a time, so that each is used once.

    A recording that was replayed in every scene would repeat its false accepts, and the Poisson interval
    would be too narrow.
    """
    turns, batch, count = cycle(scenes), [], 0
    for recording in recordings:
        batch.append(recording)
        count += len(recording)
        if count >= size:
            yield next(turns), batch
            batch, count = [], 0
    if count:
        yield next(turns), batch


class _Tap:
    def __init__(self, model: Model, options: StreamOptions) -> None:
        self.stream, self._rate, self._fed = model.stream(**options), model.sample_rate, 0
        self.offers: list[Offer] = []
        self.stream.on_candidate = self._note

    @property
    def seconds(self) -> float:
        return self._fed / self._rate

    def feed(self, samples: Floats) -> None:
        self._fed += len(samples)
        self.stream.feed(samples)

    def _note(self, event: Event, min_confidence: float) -> None:
        if event.label not in RESERVED_LABELS:
            self.offers.append(Offer(replace(event, samples=_NO_SAMPLES), min_confidence, self.seconds))


def _accepted(offers: Iterable[Offer], detector: Detector) -> list[Offer]:
    detector.reset()
    return [offer for offer in offers if detector.accepts(offer.event, offer.min_confidence)]


@dataclass(frozen=True)
class StreamScores:
    """Shares are from 0 to 1. A measure that there is no audio for is None."""

    recall: float | None
    """Phrases whose label, and no other, is reported near them."""
    wrong_label: float | None
    repeated: float | None
    """Phrases whose label is reported more than once."""
    delay_seconds: float | None
    """The median, from `Trial.due` to the moment that the event is returned."""
    delay_95_seconds: float | None
    other_words_accepted: float | None
    false_accepts: int
    false_accepts_an_hour: float | None
    false_accepts_interval: tuple[float, float] | None
    """At 95%, an hour."""


@dataclass(frozen=True)
class Point(StreamScores):
    """The scores at one sensitivity: over everything, and for each scene and each label."""

    sensitivity: float
    scenes: Mapping[str, StreamScores]
    labels: Mapping[str, StreamScores]


def score_point(
    manifest: Manifest,
    trials: Sequence[Trial],
    negatives: Sequence[Negatives],
    sensitivity: float,
    labels: str | None = None,
) -> Point:
    """With `labels`, only that label is active."""
    detector = Detector(manifest, sensitivity=sensitivity, labels=labels)
    results = [(trial, trial.reported(detector)) for trial in trials]
    scene_results, label_results = defaultdict(list), defaultdict(list)
    for result in results:
        scene_results[result[0].scene].append(result)
        label_results[result[0].label].append(result)
    scene_accepts, label_accepts = Counter[str](), Counter[str]()
    hours: dict[str, float] = defaultdict(float)
    for stream in negatives:
        accepted = [offer.event.label for offer in _accepted(stream.offers, detector)]
        scene_accepts[stream.scene] += len(accepted)
        label_accepts.update(accepted)
        hours[stream.scene] += stream.seconds / 3_600
    all_hours = sum(hours.values())
    return Point(
        **vars(_scores(results, scene_accepts.total(), all_hours)),
        sensitivity=sensitivity,
        scenes={
            scene: _scores(scene_results[scene], scene_accepts[scene], hours[scene])
            for scene in dict.fromkeys([*scene_results, *hours])
        },
        labels={
            label: _scores(label_results[label], label_accepts[label], all_hours)
            for label in sorted({*label_results, *label_accepts} - {UNKNOWN})
        },
    )


def _scores(results: Sequence[tuple[Trial, Sequence[Offer]]], accepts: int, hours: float) -> StreamScores:
    def share(flags: Sequence[bool]) -> float | None:
        return fmean(flags) if flags else None

    right, wrong, repeated, others, delays = [], [], [], [], []
    for trial, offers in results:
        if trial.label == UNKNOWN:
            others.append(bool(offers))
            continue
        own = sum(offer.event.label == trial.label for offer in offers)
        right.append(0 < own == len(offers))
        wrong.append(own < len(offers))
        repeated.append(own > 1)
        if right[-1]:
            delays.append(offers[0].seconds - trial.due)
    median, high = np.percentile(delays, [50, 95]).round(3).tolist() if delays else (None, None)
    fewest, most = poisson_interval(accepts)
    return StreamScores(
        share(right),
        share(wrong),
        share(repeated),
        median,
        high,
        share(others),
        accepts,
        accepts / hours if hours else None,
        (fewest / hours, most / hours) if hours else None,
    )


def poisson_interval(count: int) -> tuple[float, float]:
    """At 95%, by Byar's approximation, which is within 0.03 of the exact limits."""
    z = NormalDist().inv_cdf(0.975)

    def limit(n: int, sign: int) -> float:
        return n * (1 - 1 / (9 * n) + sign * z / (3 * n**0.5)) ** 3 if n else 0.0

    return limit(count, -1), limit(count + 1, 1)
