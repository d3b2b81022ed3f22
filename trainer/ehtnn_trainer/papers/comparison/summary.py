"""One row for each system, over all seeds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ehtnn_trainer.evaluation.outcomes import speaker_interval
from ehtnn_trainer.papers.comparison.results import Trial
from ehtnn_trainer.trees.measures import measure_tree

LEGEND = (
    "Accuracy is end to end, with an interval over speakers. WA is the thesis's mean accuracy of nodes,\n"
    "WH their normalised entropy and WG their Gini impurity. Latency (a clip) and training are CPU time."
)


@dataclass(frozen=True)
class Row:
    """Means over the seeds, unless a field says otherwise."""

    system: str
    accuracy: float
    interval: tuple[float, float] | None
    accuracy_by_seed: list[float]
    macro_recall: float
    macro_f1: float
    worst_class_recall: float
    column_accuracy: dict[str, float]
    weighted_accuracy: float
    weighted_entropy: float
    normalised_entropy: float
    weighted_gini: float
    height: int
    """The greatest."""
    size_bytes: int
    latency_seconds: float
    training_seconds: float

    @staticmethod
    def of(system: str, trials: Sequence[Trial]) -> "Row":
        def mean(measure: Callable[[Trial], float]) -> float:
            return fmean(map(measure, trials))

        trees = [
            measure_tree(root, trial.counts[name]) for trial in trials for name, root in trial.roots.items()
        ]
        outcomes = [outcome for trial in trials for outcome in trial.outcomes]
        return Row(
            system=system,
            accuracy=fmean(outcome.is_right for outcome in outcomes),
            interval=speaker_interval(outcomes),
            accuracy_by_seed=[trial.evaluation.scores.accuracy for trial in trials],
            macro_recall=mean(lambda trial: trial.evaluation.scores.macro_recall),
            macro_f1=mean(lambda trial: trial.evaluation.scores.macro_f1),
            worst_class_recall=mean(lambda trial: trial.evaluation.scores.worst_class_recall),
            column_accuracy={
                name: fmean(trial.evaluation.columns[name].accuracy for trial in trials)
                for name in trials[0].evaluation.columns
            },
            weighted_accuracy=mean(lambda trial: trial.evaluation.weighted_accuracy),
            weighted_entropy=fmean(tree.weighted_entropy for tree in trees),
            normalised_entropy=fmean(tree.normalised_entropy for tree in trees),
            weighted_gini=fmean(tree.weighted_gini for tree in trees),
            height=max(tree.height for tree in trees),
            size_bytes=round(mean(lambda trial: trial.size_bytes)),
            latency_seconds=mean(lambda trial: trial.latency_seconds),
            training_seconds=mean(lambda trial: trial.training_seconds),
        )

    def cells(self) -> Mapping[str, str]:
        """For people, under each column's title."""
        size = self.size_bytes
        return {
            "system": self.system,
            "accuracy": f"{self.accuracy:.1%}",
            "95% interval": "{:.1%} to {:.1%}".format(*self.interval)
            if self.interval
            else "too few speakers",
            **{f"{name} alone": f"{value:.1%}" for name, value in self.column_accuracy.items()},
            "macro recall": f"{self.macro_recall:.1%}",
            "macro F1": f"{self.macro_f1:.1%}",
            "worst class": f"{self.worst_class_recall:.1%}",
            "WA": f"{self.weighted_accuracy:.2f}",
            "WH": f"{self.normalised_entropy:.2f}",
            "WG": f"{self.weighted_gini:.2f}",
            "height": str(self.height),
            "size": f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB",
            "latency": f"{1e3 * self.latency_seconds:.2f} ms",
            "training": f"{self.training_seconds:.0f} s",
        }


def summary_table(rows: Sequence[Row]) -> list[list[str]]:
    """The cells as text, under a row of headings."""
    return [list(rows[0].cells()), *(list(row.cells().values()) for row in rows)]
