"""The report, in a real browser."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from playwright.sync_api import sync_playwright

from ehtnn.bundle.manifest import Manifest, Mode
from ehtnn.corpora import Clip
from ehtnn.inference.router import route
from ehtnn_trainer.evaluation.clips import Evaluation
from ehtnn_trainer.evaluation.outcomes import Outcome
from ehtnn_trainer.evaluation.report.findings import model_findings
from ehtnn_trainer.evaluation.report.page import write_model_report
from ehtnn_trainer.papers.comparison.report import write_comparison_report
from ehtnn_trainer.papers.comparison.results import Trial
from ehtnn_trainer.papers.comparison.summary import LEGEND, Row
from ehtnn_trainer.trees.huffman import build_tree
from ehtnn_trainer.trees.user_tree import as_nested
from helpers import RATE, TEN_COMMANDS, label_tree, one_error, run_cli, scene

MARKUP = "<img src=x onerror=alert(1)></td>&amp;"
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
_EMPTY_COLUMNS = """[...document.querySelectorAll('table')].flatMap(table => {
    const rows = [...table.rows].slice(1);
    const isEmpty = column => rows.every(row => !row.cells[column].innerHTML.trim());
    return [...rows[0].cells].map((_, column) => column).filter(isEmpty).map(n => `${table.className} ${n}`);
})"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


def open_page(browser, path, width):
    """With every section unfolded. It loads nothing else, and has no empty column or sideways scroll."""
    page, seen = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: request.url.startswith("data:") or seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(item => item.open = true)")
    assert seen == [path.as_uri()]
    assert page.evaluate(_EMPTY_COLUMNS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def made_up_trial(folder, size, noise=1.0):
    """Random logits that favour the truth, except that the rarest label is taken for the commonest."""
    labels = [MARKUP, "long " * 40 + "label", *(f"word {number}" for number in range(size - 2))]
    counts, random = {label: 900 // (rank + 1) for rank, label in enumerate(labels)}, np.random.default_rng(0)
    trees = {"label": label_tree(as_nested(build_tree(counts, "binary")))}
    soundfile.write(folder / "clip.wav", scene(1, {0.3: "mid"}), RATE)
    outcomes = []
    for number, label in enumerate(labels * (12 if size > 10 else 60)):
        prediction, logits = labels[0] if label == labels[-1] else label, {}
        for node in trees["label"].root.walk():
            logits[node.name] = random.normal(0, noise, 2) + 3 * (
                np.arange(2) == node.branches.get(prediction)
            )
        metadata = {"room": "<i>hall" if label == labels[-1] else "study", "id": str(number)}
        clip = Clip(folder / "clip.wav", label, f"<s>{number % 11}", metadata=metadata)
        outcomes.append(Outcome.of(clip, route(trees, logits.get), trees, logits))
    check = {"float_accuracy": 0.91, "accuracy": 0.9, "agreement": 0.99, "nodes": {"n0": {"agreement": 0.98}}}
    provenance = {
        "training_clips": {"label": counts},
        "learning_curves": {"all nodes": [[100, 2.0, 0.3], [200, 1.0, 0.7], [300, 0.6, 0.9]]},
        "export": {"tflite": check},
    }
    trial = Trial(outcomes, {"label": trees["label"].root}, {"label": counts}, 2_000, 2e-4, 9.0, provenance)
    return trial, SimpleNamespace(manifest=Manifest({}, {}, trees, Mode("events", 1), provenance=provenance))


@pytest.mark.parametrize("width", [360, 1_280])
@pytest.mark.parametrize("size", [3, 100])
def test_the_page_shows_everything_and_fits(browser, tmp_path, size, width):
    trial, model = made_up_trial(tmp_path, size)
    write_model_report(tmp_path / "r.html", MARKUP, model, trial.evaluation, [MARKUP], with_audio=size == 3)
    page = open_page(browser, tmp_path / "r.html", width)
    assert page.locator("h2").all_inner_texts() == [
        "Labels", "Tree", "Confusion", "Learning curves", "By speaker", "By room", "Float against int8",
        "Worst mistakes",
    ]  # fmt: skip
    assert page.locator("h1").inner_text() == page.locator(".labels td").first.inner_text() == MARKUP
    assert page.locator("i, s, script").count() == 0
    assert (page.locator(".labels tr").count(), page.locator(".tree tr").count()) == (size + 1, 2 * size)
    assert page.locator(".matrix").count() == size
    first, clips = page.locator(".matrix").first, len(trial.outcomes)
    assert sum(int(text.split()[-3]) for text in first.locator("title").all_text_contents()) == clips
    assert first.evaluate("svg => { const box = svg.getBBox(); return box.x >= 0 && box.y >= 0 }")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [101] * 12
    assert page.locator("audio").count() == (12 if size == 3 else 0)
    if size == 3:
        page.wait_for_function("() => document.querySelector('audio').duration === 1")
    assert (tmp_path / "r.html").stat().st_size < 1e6


@pytest.mark.parametrize("width", [360, 1_280])
def test_the_page_of_a_comparison(browser, tmp_path, width):
    noises = {"largest-class": 30, "rough": 3, "fine": 0.5}
    trials = {name: made_up_trial(tmp_path, 6, noise)[0] for name, noise in noises.items()}
    rows = [Row.of(name, [trial]) for name, trial in trials.items()]
    write_comparison_report(tmp_path / "r.html", rows, trials, LEGEND, [], with_audio=False)
    page = open_page(browser, tmp_path / "r.html", width)
    assert page.locator("#summary .best td").all_inner_texts() == list(rows[2].cells().values())
    assert page.locator(".system > summary").all_inner_texts() == ["rough", "fine"]
    assert "most accurate system is fine" in page.locator("#findings").inner_text()


def test_a_page_has_no_empty_column_with_nothing_scored_or_no_mistake(browser, tmp_path):
    trial, model = made_up_trial(tmp_path, 3, noise=0.1)
    model.manifest.provenance["export"]["tflite"] |= {"accuracy": None, "float_accuracy": None}
    right = Evaluation.of([item for item in trial.outcomes if item.is_right], trial.roots.values())
    for evaluation, headings in ((None, 2), (right, 5)):
        write_model_report(tmp_path / "r.html", "title", model, evaluation, [], with_audio=False)
        assert open_page(browser, tmp_path / "r.html", 800).locator(".labels th").count() == headings


@pytest.mark.parametrize(
    ("curves", "charts", "is_said"),
    [
        ({"all nodes": [[100, 2.0, 0.6], [200, 1.0, 0.9], [300, 0.1, 0.8]]}, 2, True),
        ({"all nodes": [[100, 2.0, 0.9], [200, 1.0, 0.6], [300, 0.1, 0.9]]}, 2, False),
        ({"n0": [[1, 0.0, 1.0]], "n1": [[1, 0.5, None]]}, 3, False),
        (["another maker's"], 0, False),
    ],
)
def test_the_page_says_when_held_out_accuracy_fell(browser, tmp_path, curves, charts, is_said):
    trial, model = made_up_trial(tmp_path, 3)
    model.manifest.provenance["learning_curves"] = curves
    write_model_report(
        tmp_path / "r.html", "title", model, None if charts == 3 else trial.evaluation, [], False
    )
    page = open_page(browser, tmp_path / "r.html", 360)
    assert ("from 90.0% at step 200 to 80.0%" in page.locator("#findings").inner_text()) == is_said
    assert ("to 60.0% at step 200, and recovered" in page.content()) == (charts == 2 and not is_said)
    assert page.locator(".chart").count() == charts


@pytest.mark.parametrize("negatives", [[], ["--negatives", TEN_COMMANDS]])
def test_the_page_of_a_stream(browser, tmp_path, negatives):
    (tmp_path / "t.csv").write_text(f"path,label,start,end\n{TEN_COMMANDS},yes,0,1\n")
    command = ["evaluate", tmp_path / "t.csv", "--stream", *negatives, "--report", tmp_path / "r.html"]
    assert run_cli(*command).returncode == 0
    page = open_page(browser, tmp_path / "r.html", 360)
    assert page.locator("h2").all_inner_texts() == ["Scenes", "Trade-off", "Labels"]
    assert page.locator(".scenes tr").count() == (8 if negatives else 5)
    assert page.locator(".scenes td").all_inner_texts()[:2] == ["alone", "100.0%"]
    assert page.locator(".chart circle").count() == 11
    assert ("false accepts an hour" in page.locator(".chart").text_content()) == bool(negatives)


def test_the_findings_name_the_weak_label_and_group_and_what_to_record(tmp_path):
    trial, _ = made_up_trial(tmp_path, 4, noise=0.1)
    overall, weak, group, record, _ = model_findings(trial.evaluation, trial.counts)
    assert "75.0% of 240 clips" in overall and "25.0%" in overall
    assert weak.startswith("“word 1” is right in 0 of 60") and MARKUP in weak
    assert "room is “<i>hall”" in group and "“word 1” (225 so far)" in record
    right = [replace(item, clip=item.clip._replace(label=item.prediction.label)) for item in trial.outcomes]
    assert "No label is weak" in model_findings(Evaluation.of(right, trial.roots.values()), trial.counts)[1]


def test_evaluate_writes_a_report_and_replaces_nothing_unasked(browser, tmp_path):
    (tmp_path / "t.csv").write_text(
        f"path,label,start,end\n{TEN_COMMANDS},yes,0,1\n{TEN_COMMANDS},up,1.5,2.5\n"
    )
    command = ["evaluate", tmp_path / "t.csv", "--report"]
    assert run_cli(*command, tmp_path / "r.html").returncode == 0
    page = open_page(browser, tmp_path / "r.html", 800)
    assert "up taken for no" in page.locator(".mistake").inner_text()
    assert page.locator("audio").count() == 0 and page.locator(".precision tr").count() == 3
    assert "--overwrite" in one_error(run_cli(*command, tmp_path / "r.html"))
    assert "no report" in one_error(run_cli(*command, tmp_path / "t.csv", "--overwrite"))
    assert Path(tmp_path / "t.csv").read_text().startswith("path")
