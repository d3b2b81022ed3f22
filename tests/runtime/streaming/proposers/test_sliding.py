import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ehtnn
from ehtnn.bundle.manifest import DetectorSettings, FromFrontEnd, Manifest, Mode, SlidingSettings, Stage
from ehtnn.bundle.manifest_json import dump_manifest, parse_manifest
from ehtnn.cli.commands import classify, listen
from ehtnn.corpora import read_corpus
from ehtnn.frontend import FrontEnd
from ehtnn.model import Model
from helpers import RATE, TONES, label_tree, scene, tone, tone_model


def sound_model(sureness=6.0):
    """A window is silence unless a tone sounds for a tenth of it."""
    frontend = FrontEnd()
    bands = [frontend(tone(label)).mean(axis=0).argmax() for label in TONES]

    def run(tensor):
        frames = (tensor[0, :, bands, 0] > 0).sum(axis=1)
        return [sureness * np.eye(4)[None, np.argmax([4, *frames])]]

    manifest = Manifest(
        {"mel": frontend},
        {"n0": Stage(FromFrontEnd("mel", 49, 49), ("logits",))},
        {"label": label_tree(["_silence_", *TONES])},
        Mode("sounds", 1.0, pooling="mean"),
        SlidingSettings(),
        DetectorSettings(0.83, refractory_seconds=1.5),
    )
    return Model(manifest, lambda _: run, "numpy")


def reports(samples, size=1_280, model=None, **options):
    """Each event, with the time at which it came."""
    stream = (model or sound_model()).stream(**options)
    starts = range(0, len(samples), size)
    found = [((at + size) / RATE, event) for at in starts for event in stream.feed(samples[at : at + size])]
    return found + [(len(samples) / RATE, event) for event in stream.flush()]


def test_a_steady_sound_is_reported_once_soon_after_it_starts_and_again_with_its_duration():
    samples = scene(40, {5: "low"}, length=30)
    ((when, onset),) = reports(samples)
    assert (onset.label, onset.ended) == ("low", False)
    assert when < 6.1
    _, (when, ending) = reports(samples, endings=True)
    assert (ending.label, ending.ended, ending.start) == ("low", True, onset.start)
    assert [ending.start, ending.duration] == pytest.approx([5, 30], abs=0.4)
    assert when < 38


def test_short_sounds_are_one_event_until_they_pause_and_count_at_both_ends_of_the_input():
    starts = {0: "mid", 4: "high", 5: "high", 6: "high", 9: "high", 12.8: "low"}
    events = sound_model().timeline(scene(13, starts, length=0.2), sample_rate=RATE)
    assert [event.label for event in events] == ["mid", "high", "high", "low"]
    spans = [time for event in events for time in (event.start, event.end)]
    assert spans == pytest.approx([0, 0.2, 4, 6.2, 9, 9.2, 12.8, 13], abs=0.3)
    assert spans[0] >= 0 and spans[-1] <= 13


@pytest.mark.parametrize("size", [7, 4_000, 4_001, 10**6])
def test_chunk_size_changes_nothing(size):
    samples = scene(9, {1: "low", 5: "high"}, length=2)
    events, usual = ([x for _, x in reports(samples, each, endings=True)] for each in (size, 1_280))
    assert events == usual and len(events) == 4


def test_a_moment_of_another_label_is_no_second_sound_but_a_lasting_one_is():
    def labels(seconds):
        parts = [tone("low", 4), tone("mid", seconds), tone("low", 4)]
        return [event.label for _, event in reports(np.concatenate(parts))]

    assert labels(1) == ["low"]
    assert labels(4) == ["low", "mid", "low"]


def test_sensitivity_moves_the_threshold():
    samples, counts = scene(4, {1: "low"}, length=0.3), []
    for sureness, sensitivity in [(1, 0.5), (1, 0.8), (6, 0.5), (6, 0.0)]:
        counts.append(len(reports(samples, model=sound_model(sureness), sensitivity=sensitivity)))
    assert counts == [0, 1, 1, 0]


def test_a_clip_is_labelled_by_the_windows_that_hold_its_sound():
    model = sound_model()
    clips = [scene(8, {6: "high"}, length=0.3), tone("mid", 0.2), scene(8, {}), np.zeros(0, "f")]
    labels = [model.classify(clip, sample_rate=RATE).label for clip in clips]
    assert labels == ["high", "mid", "_silence_", "_silence_"]


def test_the_manifest_keeps_the_proposer_and_refuses_one_that_does_not_fit():
    manifest = replace(sound_model().manifest, proposer=SlidingSettings(0.5, 0.6))
    assert parse_manifest(dump_manifest(manifest)).proposer == manifest.proposer
    for wrong in ({"mode": Mode("events", 1.0)}, {"proposer": SlidingSettings(2.0)}):
        with pytest.raises(ehtnn.BundleError, match=r"sliding|hops"):
            parse_manifest(dump_manifest(replace(manifest, **wrong)))


def invoke(monkeypatch, module, model, *arguments):
    monkeypatch.setattr(module, "load", lambda *_, **__: model)
    return CliRunner().invoke(getattr(module, module.__name__.rpartition(".")[2]), [*map(str, arguments)])


def test_listen_prints_endings_and_runs_a_program_at_either_end(monkeypatch, tmp_path):
    soundfile.write(file := tmp_path / "a.wav", scene(9, {2: "low"}, length=4), RATE)
    ran = []
    monkeypatch.setattr(
        listen.Actions, "__call__", lambda self, x: ran.append((self._rules[0][1][1], x.ended))
    )
    rules = "--run", "low=echo start", "--run-at-end", "low=echo end"
    result = invoke(monkeypatch, listen, sound_model(), "--input", file, "--json", *rules)
    onset, ending = map(json.loads, result.stdout.splitlines())
    assert "ended" not in onset
    assert (ending["ended"], ending["duration"]) == (True, pytest.approx(4, abs=0.4))
    assert ran == [("start", False), ("end", True)]
    assert "Only sounds" in invoke(monkeypatch, listen, tone_model()[0], "--input", file, "--endings").output


@pytest.mark.parametrize("model", [sound_model(), tone_model()[0]], ids=["sounds", "words"])
def test_classify_prints_a_timeline_that_train_can_read_as_labels(model, monkeypatch, tmp_path):
    soundfile.write(file := tmp_path / "day.wav", scene(9, {1: "low", 6: "high"}, length=0.6), RATE)
    rows = [
        line.split("\t")
        for line in invoke(monkeypatch, classify, model, file, "--timeline").output.splitlines()
    ]
    assert [(row[0], round(float(row[1])), row[3]) for row in rows] == [
        (str(file), 1, "low"),
        (str(file), 6, "high"),
    ]
    (tmp_path / "day.txt").write_text(invoke(monkeypatch, classify, model, file, "--audacity").output)
    clips = read_corpus(tmp_path).clips
    assert [clip.label for clip in clips] == ["low", "high"]
    assert [time for clip in clips for time in clip.span] == pytest.approx([1, 1.6, 6, 6.6], abs=0.3)
    assert "lists 2 events" in invoke(monkeypatch, classify, model, file).output
    record = json.loads(invoke(monkeypatch, classify, model, file, "--json").output)
    assert [event["label"] for event in record["events"]] == ["low", "high"]
    assert invoke(monkeypatch, classify, model, file, file, "--audacity").exit_code == 2
