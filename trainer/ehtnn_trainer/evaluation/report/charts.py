"""The page's line charts: learning curves, and a stream's trade-off."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from operator import attrgetter
from typing import Any, NamedTuple

from ehtnn_trainer.evaluation.streams import StreamEvaluation

_MOST_STEPS = 5
_LEAST_FALL, _LEAST_DIP = 0.02, 0.05


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    is_share: bool

    @staticmethod
    def over(title: str, values: Sequence[float], *, is_share: bool = False) -> "Axis":
        """Round ticks that enclose the values. Only an axis of shares may start above zero."""
        low, high = (min(*values, 0.95) if is_share else 0.0), max(values)
        least = ((high - low) or (0.05 if is_share else 1)) / _MOST_STEPS
        power = 10 ** floor(log10(least))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= least)
        first = floor(round(low / step, 6))
        last = max(first + 1, ceil(round(high / step, 6)))
        return Axis(title, [round(n * step, 9) for n in range(first, last + 1)], is_share)

    def position(self, value: float) -> float:
        """From 0 at the first tick to 1 at the last."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def text(self, value: float) -> str:
        return f"{100 * value:.3g}%" if self.is_share else f"{float(f'{value:.4g}'):,.10g}"


class Mark(NamedTuple):
    x: float
    y: float
    label: str = ""


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    marks: Sequence[Mark]

    @staticmethod
    def of(x_title: str, y_title: str, marks: Sequence[Mark], *, is_share: bool = False) -> "Chart":
        x = Axis.over(x_title, [mark.x for mark in marks])
        return Chart(x, Axis.over(y_title, [mark.y for mark in marks], is_share=is_share), marks)


@dataclass(frozen=True)
class LearningCurve:
    charts: Sequence[Chart]
    caption: str
    ended_low: bool
    """Whether held-out accuracy ended below its peak."""


def learning_curves(stored: Any) -> list[LearningCurve]:
    """From a bundle's provenance: for each network, rows of step, loss and held-out accuracy or None."""
    try:
        return [_learning_curve(name, rows) for name, rows in stored.items() if rows]
    except (AttributeError, TypeError, ValueError, ArithmeticError, StopIteration):
        return []  # The format leaves provenance free, so another maker's may hold anything.


def _learning_curve(name: str, rows: Sequence[Sequence[Any]]) -> LearningCurve:
    unit = "step" if name == "all nodes" else "epoch"
    charts = [Chart.of(unit, "training loss", [Mark(at, loss) for at, loss, _ in rows])]
    marks = [Mark(at, accuracy) for at, _, accuracy in rows if accuracy is not None]
    if not marks:
        return LearningCurve(charts, name, False)
    charts.append(Chart.of(unit, "held-out accuracy", marks, is_share=True))
    falls = [(max(marks[: n + 1], key=attrgetter("y")), mark) for n, mark in enumerate(marks)]
    ended_low = falls[-1][0].y - marks[-1].y > _LEAST_FALL
    high, low = falls[-1] if ended_low else max(falls, key=lambda pair: pair[0].y - pair[1].y)
    fall = (
        f"Held-out accuracy of {name} fell during training, "
        f"from {high.y:.1%} at {unit} {high.x:,} to {low.y:.1%} at {unit} {low.x:,}"
    )
    if ended_low:
        return LearningCurve(charts, f"{fall}. It may be overfitting: add speakers, or train less.", True)
    return LearningCurve(charts, f"{fall}, and recovered." if high.y - low.y > _LEAST_DIP else name, False)


def trade_off(result: StreamEvaluation) -> Chart:
    """Recall against false accepts, or against the sensitivity if there were no negatives."""
    marks = [
        Mark(
            (point.false_accepts_an_hour or 0) if result.negative_hours else point.sensitivity,
            point.recall or 0,
            "default" * (point is result.default),
        )
        for point in result.curve
    ]
    x_title = "false accepts an hour" if result.negative_hours else "sensitivity"
    return Chart.of(x_title, "recall, mean over the scenes", marks, is_share=True)
