"""Filling the template, and writing the page."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ehtnn import Model
from ehtnn.text import printable
from ehtnn.writing import write_text
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.evaluation.report.charts import trade_off
from ehtnn_trainer.evaluation.report.findings import (
    model_findings,
    stream_findings,
)
from ehtnn_trainer.evaluation.report.section import describe
from ehtnn_trainer.evaluation.streams import StreamEvaluation

_MISTAKES = 12


def write_model_report(
    path: Path,
    title: str,
    model: Model,
    evaluation: Evaluation | None,
    notes: Sequence[str],
    with_audio: bool,
) -> None:
    roots = {column: tree.root for column, tree in model.manifest.trees.items()}
    counts = {
        column: {label: max(1, round(count)) for label, count in each.items()}
        for column, each in model.manifest.training_counts.items()
    }
    section = describe(title, evaluation, roots, counts, model.manifest.provenance, _MISTAKES, with_audio)
    falls = [curve.caption for curve in section.curves if curve.ended_low]
    page = partial(
        write_page, path, title=title, findings=model_findings(evaluation, counts, falls), notes=notes
    )
    try:
        page(sections=[section])
    except (TypeError, ValueError, ArithmeticError, jinja2.UndefinedError):
        # The format leaves provenance free, so another maker's may not be what the tables read.
        page(sections=[replace(section, export_checks={}, chosen={})])


def write_stream_report(path: Path, title: str, result: StreamEvaluation) -> None:
    findings = list(stream_findings(result))
    write_page(
        path, title=title, findings=findings, notes=result.notes, stream=result, trade_off=trade_off(result)
    )


def write_page(path: Path, **facts: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ehtnn_trainer.evaluation.report", "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            value if isinstance(value, Markup) or not isinstance(value, str) else printable(value)
        ),
    )
    environment.filters["percent"] = lambda share: f"{share:.1%}" if isinstance(share, (int, float)) else ""
    write_text(path, environment.get_template("page.html").render(facts))
