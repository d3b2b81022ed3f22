"""The HTML page of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ehtnn_trainer.evaluation.report.findings import weaknesses
from ehtnn_trainer.evaluation.report.page import write_page
from ehtnn_trainer.evaluation.report.section import describe
from ehtnn_trainer.papers.comparison.results import Trial
from ehtnn_trainer.papers.comparison.summary import Row

_MISTAKES_A_SYSTEM = 6


def write_comparison_report(
    path: Path,
    rows: Sequence[Row],
    first_trials: Mapping[str, Trial],
    legend: str,
    notes: Sequence[str],
    with_audio: bool,
) -> None:
    """The first row is the largest-class baseline. The sections below the table are of the first seed."""
    best = max(rows[1:], key=lambda row: row.accuracy).system
    sections = [
        describe(name, t.evaluation, t.roots, t.counts, t.provenance, _MISTAKES_A_SYSTEM, with_audio)
        for name, t in first_trials.items()
        if name != rows[0].system
    ]
    write_page(
        path,
        title="Comparison",
        findings=list(_findings(rows)),
        best=best,
        weaknesses=list(weaknesses(first_trials[best].evaluation, first_trials[best].counts)),
        notes=notes,
        rows=rows,
        headings=[name for name in rows[0].cells() if any(row.cells()[name] for row in rows)],
        legend=legend,
        sections=sections,
    )


def _findings(rows: Sequence[Row]) -> Iterator[str]:
    """The first row is the largest-class baseline."""
    baseline, *systems = rows
    best, *others = sorted(systems, key=lambda row: -row.accuracy)
    guess = f"guessing the largest class scores {baseline.accuracy:.1%}"
    yield f"The most accurate system is {best.system}, at {best.accuracy:.1%}, where {guess}."
    if best.interval:
        if baseline.accuracy >= best.interval[0]:
            yield "No system clearly beats guessing the largest class."
        elif close := [row.system for row in others if row.accuracy >= best.interval[0]]:
            yield f"These lie within its interval, so they may be as good: {', '.join(close)}."
    flattered = max(systems, key=lambda row: row.weighted_accuracy - row.accuracy)
    if flattered.weighted_accuracy > flattered.accuracy + 0.05:
        yield (
            f"WA is a mean over nodes, and flatters a tree: {flattered.system} has a WA of "
            f"{flattered.weighted_accuracy:.0%}, but is right on {flattered.accuracy:.0%} of clips."
        )
