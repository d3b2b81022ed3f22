"""Misses of "alexa" beside openWakeWord and microWakeWord, on the same audio and by the same rule."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from math import floor, inf
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks.common.audio import CHUNK, RATE, Pcm
from benchmarks.common.peers import WAKE_WORD, WAKE_WORD_ENGINES, Scorer
from benchmarks.listening.audio import Mixed, cached
from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import Manifest
from ehtnn.streaming.detector import DEFAULT_SENSITIVITY
from ehtnn.text import table
from ehtnn_trainer.evaluation.trials import Negatives, Trial, poisson_interval, score_point

_LOW_RATE = 0.1
_REFRACTORY_CHUNKS = 2 * RATE // CHUNK
_THRESHOLDS = 500


class Setting(NamedTuple):
    value: float
    recalls: Mapping[str, float]
    false_accepts: int

    @property
    def misses(self) -> float:
        return 1 - fmean(self.recalls.values())


Curve = Sequence[Setting]
"""The default setting comes first."""


def our_curve(manifest: Manifest, trials: Sequence[Trial], negatives: Sequence[Negatives]) -> Curve:
    """Over the sensitivities that a user can set, with only the wake word active."""
    own = [trial for trial in trials if trial.label == WAKE_WORD]
    sensitivities = [DEFAULT_SENSITIVITY, *(step / 100 for step in range(101))]
    points = (score_point(manifest, own, negatives, value, WAKE_WORD) for value in sensitivities)
    return [
        Setting(
            p.sensitivity, {x: s.recall for x, s in p.scenes.items() if s.recall is not None}, p.false_accepts
        )
        for p in points
    ]


def peer_curve(name: str, phrases: Iterable[Mixed], negatives: Iterable[Pcm], folder: Path) -> Curve:
    """Scores are cached by the audio's content. Scores above the threshold less than 2 s apart count once."""
    make, default = WAKE_WORD_ENGINES[name]
    scorer = cache(make)

    def scores(pcm: Pcm) -> Floats:
        return cached(folder / name, pcm, partial(_scores, scorer, pcm))

    peaks = defaultdict(list)
    for item in phrases:
        peaks[item.condition].append(scores(item.pcm)[floor(item.start * RATE / CHUNK) :].max())
    unwanted = np.concatenate([np.zeros(1, np.float32), *map(scores, negatives)])

    def setting(threshold: float) -> Setting:
        gaps = np.diff(np.flatnonzero(unwanted > threshold), prepend=-inf)
        recalls = {scene: float(np.mean(np.array(values) > threshold)) for scene, values in peaks.items()}
        return Setting(threshold, recalls, int((gaps > _REFRACTORY_CHUNKS).sum()))

    return [setting(value) for value in (default, *np.unique(unwanted)[-_THRESHOLDS:].tolist())]


def _scores(scorer: Callable[[], Scorer], pcm: Pcm) -> Floats:
    starts = range(0, len(pcm) - CHUNK + 1, CHUNK)
    return np.array([scorer()(pcm[at : at + CHUNK].tobytes()) for at in starts], np.float32)


def comparison(curves: Mapping[str, Curve], hours: float) -> str:
    """Each system at its default, and then at its best setting for two budgets of false accepts."""
    better = min((curves[name][0] for name in curves if name in WAKE_WORD_ENGINES), key=lambda x: x.misses)

    def row(name: str, setting: Setting | None) -> list[str]:
        if setting is None:
            return [name, "none", *[""] * (len(better.recalls) + 3)]
        count, (low, high) = setting.false_accepts, poisson_interval(setting.false_accepts)
        rate = f"{count / hours:.2f} ({low / hours:.2f} to {high / hours:.2f})" if hours else ""
        shares = [*setting.recalls.values(), setting.misses]
        return [name, f"{setting.value:.4g}", *(f"{share:.1%}" for share in shares), str(count), rate]

    def best(curve: Curve, most: int) -> Setting | None:
        allowed = (setting for setting in curve if setting.false_accepts <= most)
        return min(allowed, key=lambda setting: (setting.misses, setting.false_accepts), default=None)

    rows = [["", "setting", *better.recalls, "misses", "false accepts", "an hour (95%)"]]
    rows += [row(f"{name}, default", curve[0]) for name, curve in curves.items()]
    budgets = {
        f"at most {better.false_accepts}": better.false_accepts,
        f"{_LOW_RATE} an hour": floor(_LOW_RATE * hours),
    }
    for title, most in budgets.items():
        rows += [row(f"{name}, {title}", best(curve, most)) for name, curve in curves.items()]
    return f"{table(rows)}\n{hours:.2f} hours of negatives. Best settings are chosen on this audio."
