"""The sentences that open a report: what is weak, and what to record next."""

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt

from ehtnn.metrics import ClassScore
from ehtnn.tree import UNKNOWN
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.evaluation.report.groups import SPEAKER, Group, results_by
from ehtnn_trainer.evaluation.streams import StreamEvaluation

_GOOD_RECALL = 0.9
_MOST_NAMED = 3
_FEW_SCORED = 10
_ENOUGH_CLIPS = 50


def model_findings(
    evaluation: Evaluation | None, counts: Mapping[str, Mapping[str, int]], falls: Sequence[str] = ()
) -> list[str]:
    """`counts` has the training clips by column and label, and `falls` the learning curves' warnings."""
    if evaluation is None:
        return ["There were too few clips to hold any out, so nothing is scored. Record more of every label."]
    return [_overall(evaluation), *falls[:_MOST_NAMED], *weaknesses(evaluation, counts)]


def weaknesses(evaluation: Evaluation, counts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    columns = evaluation.columns if len(counts) > 1 else {next(iter(counts)): evaluation.scores}
    scored = [
        (name, label, item) for name, scores in columns.items() for label, item in scores.classes.items()
    ]
    weak = sorted((row for row in scored if row[2].recall < _GOOD_RECALL), key=lambda row: _at_best(row[2]))

    def named(column: str, label: str) -> str:
        return f"“{label}”" if len(counts) == 1 else f"“{label}” in {column}"

    for column, label, item in weak[:_MOST_NAMED]:
        right, rival = round(item.recall * item.clips), next(iter(item.taken_for))
        tally = f"is right in {right} of {item.clips} clips"
        yield f"{named(column, label)} {tally}, and is most often taken for “{rival}”."
    if len(weak) > _MOST_NAMED:
        yield f"In all, {len(weak)} labels are right less than nine times in ten."
    yield from _weak_groups(results_by(evaluation.outcomes), evaluation.scores.accuracy)
    rare = sorted((n, column, label) for column, labels in counts.items() for label, n in labels.items())
    wanted = [row[:2] for row in weak] or [(column, label) for n, column, label in rare if n < _ENOUGH_CLIPS]
    if wanted:
        listed = (
            f"{named(c, label)} ({counts[c].get(label, 0)} so far)" for c, label in wanted[:_MOST_NAMED]
        )
        yield f"Record next, from new speakers: {', '.join(listed)}."
    else:
        yield "No label is weak. Record next in the rooms, and with the microphones, where it will be used."
    if thin := sum(item.clips < _FEW_SCORED for _, _, item in scored):
        yield f"Figures are rough for {thin} of {len(scored)} labels, with under {_FEW_SCORED} scored clips."
    if not any(UNKNOWN in labels for labels in counts.values()):
        yield f"Nothing here shows how it answers other words or noises. Clips labelled {UNKNOWN} would."


def _at_best(item: ClassScore) -> float:
    """Recall, with the benefit of the doubt for a label that was scored on few clips."""
    return item.recall + 0.5 / sqrt(item.clips)


def _overall(evaluation: Evaluation) -> str:
    scores, baseline = evaluation.scores, evaluation.baseline
    interval = " (likely {:.1%} to {:.1%})".format(*evaluation.interval) if evaluation.interval else ""
    text = f"It is right on {scores.accuracy:.1%} of {scores.clips} clips{interval}"
    if scores.accuracy <= baseline.accuracy:
        return (
            f"{text}. Always guessing the largest class scores {baseline.accuracy:.1%}, so do not rely on it."
        )
    return f"{text}, where always guessing the largest class scores {baseline.accuracy:.1%}."


def _weak_groups(results: Mapping[str, Sequence[Group]], accuracy: float) -> Iterator[str]:
    """Groups that lie three standard errors below the whole."""

    def shortfall(group: Group) -> float:
        return (accuracy - group.accuracy) / sqrt(max(accuracy * (1 - accuracy), 1e-9) / group.clips)

    for column, groups in results.items():
        worst = max((group for group in groups if group.mistakes >= 5), key=shortfall, default=None)
        if worst and shortfall(worst) > 3:
            who = (
                f"speaker “{worst.name}”" if column == SPEAKER else f"clips whose {column} is “{worst.name}”"
            )
            yield f"It does worse on {who}: {worst.accuracy:.0%} of {worst.clips} clips."


def stream_findings(result: StreamEvaluation) -> Iterator[str]:
    default = result.default
    yield f"Over {len(default.scenes)} scenes, it detects {default.recall:.1%} of {result.commands} clips."
    for kind, scores in (("scenes", default.scenes), ("labels", default.labels)):
        weak = sorted(
            (item.recall, name)
            for name, item in scores.items()
            if item.recall is not None and item.recall < _GOOD_RECALL
        )
        if weak and len(scores) > 1:
            listed = (f"“{name}” ({recall:.0%})" for recall, name in weak[:_MOST_NAMED])
            yield f"The weakest {kind}: {', '.join(listed)}."
    if default.false_accepts_interval:
        low, high = default.false_accepts_interval
        yield (
            f"False accepts in {result.negative_hours:.2f} hours of negatives: {default.false_accepts}, "
            f"so the rate is likely {low:.2f} to {high:.2f} an hour."
        )
