import json

import pytest

import ehtnn
from helpers import PROJECT, RATE, STORED_FORMATS, scene


@pytest.mark.parametrize("version", STORED_FORMATS)
def test_a_bundle_of_every_format_gives_the_answers_that_it_gave(version, installed_engine):
    stored = PROJECT / f"tests/stored/format-{version}"
    model = ehtnn.load(stored / "bundle.zip", engine=installed_engine)
    for tone, (label, confidence, path) in json.loads((stored / "answers.json").read_bytes()).items():
        heard = model.classify(scene(1, {0.3: tone}, length=0.3), sample_rate=RATE)
        assert heard[:3] == (label, pytest.approx(confidence, abs=0.05), tuple(path))
    stream = model.stream()
    events = stream.feed(scene(7, {1: "low", 3: "high"}, length=0.3)) + stream.flush()
    assert [event.label for event in events] == ["low", "high"]


def test_a_stored_keyword_bundle_gives_the_events_that_it_gave(installed_engine):
    stored = PROJECT / "tests/stored/format-2"
    samples = scene(9, {1: "low", 1.2: "high", 5: "high", 5.3: "low", 7.5: "mid"}, length=0.08)
    events = ehtnn.load(stored / "keywords.zip", engine=installed_engine).timeline(samples, sample_rate=RATE)
    expected = json.loads((stored / "keyword-events.json").read_bytes())
    for event, (label, confidence, *span) in zip(events, expected, strict=True):
        assert (event.label, event.confidence) == (label, pytest.approx(confidence, abs=0.005))
        assert [event.start, event.end] == pytest.approx(span, abs=0.15)
