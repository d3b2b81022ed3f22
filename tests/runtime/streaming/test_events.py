"""Which candidates are reported: by confidence, by the speech around them, and by the stream's options."""

from dataclasses import replace
from math import log

import numpy as np
import pytest

from ehtnn import Event, UsageError
from ehtnn.bundle.manifest import DetectorSettings, VadSettings
from ehtnn.streaming.detector import Detector
from helpers import RATE, label_tree, scene, tone_model

LABELS = ["on", "off", "wake", "_unknown_", "_silence_"]
TONES = tone_model()[0].manifest


def detected(*words, size=160, length=0.4, **options):
    """Streams a tone for each (start, label, confidence), and makes the tree answer so.

    Returns each event's label, and whether it came at once or after a wait.
    """
    model = tone_model(proposer=VadSettings(0.2, 0.9), detector=DetectorSettings(0.5))[0]
    model.manifest = replace(model.manifest, trees={"label": label_tree(LABELS)})
    answers = iter(words)

    def logit_source(windows):
        _, label, chance = next(answers)
        return {"n0": [log(chance if name == label else (1 - chance) / 4) for name in LABELS]}.get

    model.logit_source = logit_source
    stream, samples = model.stream(**options), scene(14, {2 + at: "mid" for at, *_ in words}, length=length)
    return [
        (event.label, "at once" if at / RATE - event.end < 0.3 else "later")
        for at in range(0, len(samples), size)
        for event in stream.feed(samples[at : at + size])
    ]


def labels(*words, **options):
    return [label for label, _ in detected(*words, **options)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([(1, "on", 0.92)], [("on", "at once")]),
        ([(1, "on", 0.6)], [("on", "later")]),
        ([(1, "on", 0.4)], []),
        ([(1, "on", 0.92), (1.7, "on", 0.6)], [("on", "at once"), ("on", "later")]),
        ([(1, "on", 0.6), (2, "_unknown_", 0.9)], []),
        ([(1, "on", 0.6), (2.4, "_unknown_", 0.9)], [("on", "later")]),
        ([(1, "on", 0.6), (1.7, "_silence_", 0.9)], [("on", "later")]),
        ([(1, "on", 0.6), (1.7, "off", 0.6)], [("on", "later"), ("off", "later")]),
        ([(0, "_unknown_", 0.9), (1, "on", 0.995)], []),
        ([(0, "_unknown_", 0.9), (2, "on", 0.6)], []),
        ([(0, "_unknown_", 0.9), (2, "on", 0.92)], [("on", "later")]),
        ([(0, "_unknown_", 0.9), (2, "on", 0.92), (2.8, "_unknown_", 0.9)], []),
        ([(0, "_unknown_", 0.9), (2.6, "on", 0.92)], [("on", "at once")]),
        ([(0, "_silence_", 0.9), (1, "on", 0.6)], [("on", "later")]),
    ],
)
def test_a_command_needs_more_confidence_near_background_speech(words, expected):
    assert detected(*words) == expected
    assert labels(*words, size=10**6) == [label for label, _ in expected]


def test_the_wait_for_quiet_does_not_depend_on_chunk_sizes():
    for start in np.arange(2.1, 2.3, 0.02):
        words = (1, "on", 0.6), (start, "_unknown_", 0.9)
        assert labels(*words) == labels(*words, size=10**6)


def test_the_tail_of_a_word_is_not_the_word_again():
    assert labels((1, "on", 0.92), (1.45, "on", 0.92), length=0.15) == ["on"]
    assert labels((1, "on", 0.92), (1.45, "off", 0.92), length=0.15) == ["on", "off"]


def test_sensitivity_moves_both_thresholds():
    assert detected((1, "on", 0.4), (3, "off", 0.8), sensitivity=0.8) == [("on", "later"), ("off", "at once")]
    assert detected((1, "on", 0.6), (3, "off", 0.92), sensitivity=0.2) == [("off", "later")]


def test_each_label_can_have_its_own_sensitivity():
    words = (1, "on", 0.4), (3, "off", 0.4), (5, "wake", 0.6)
    assert labels(*words, sensitivity={"ON": 0.8}) == ["on", "wake"]
    assert labels(*words, sensitivity={"*": 0.8, "wake": 0.1}) == ["on", "off"]


def test_each_label_can_have_its_own_threshold():
    detector = Detector(replace(TONES, detector=DetectorSettings(0.5, {"mid": 0.8})))
    assert [detector.accepts(Event(x, 0.7, 0, 1, (), {}, None)) for x in ("low", "mid")] == [True, False]


def test_sensitivity_moves_a_threshold_of_zero():
    manifest = replace(TONES, detector=DetectorSettings(0.0))
    thresholds = [Detector(manifest, sensitivity=x).threshold("low") for x in (0, 0.25, 0.5)]
    assert thresholds[0] > thresholds[1] > thresholds[2] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": float("nan")}, "from 0 to 1"),
        ({"sensitivity": {"low": "high"}}, "from 0 to 1"),
        ({"sensitivity": {"lwo": 0.5}}, "no label 'lwo'"),
        ({"labels": ["low", "nothing"]}, "no label 'nothing'"),
        ({"report_unknown": True}, "only after a wake word"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        tone_model()[0].stream(**options)


@pytest.mark.parametrize("size", [160, 10**6])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ([], []),
        ([(2, "_unknown_", 0.9), (2.8, "_unknown_", 0.9)], ["_unknown_"]),
        ([(2, "on", 0.4)], ["_unknown_"]),
        ([(2, "on", 0.6)], ["on"]),
        ([(2, "_silence_", 0.9)], []),
        ([(2, "_unknown_", 0.9), (4, "on", 0.95)], ["_unknown_", "on"]),
        ([(8, "_unknown_", 0.9)], []),
    ],
)
def test_speech_after_a_wake_word_that_matches_nothing_is_reported_once(after, expected, size):
    words = [(-1.5, "_unknown_", 0.9), (1, "wake", 0.95), *after]
    assert labels(*words, wake="wake", report_unknown=True, size=size) == ["wake", *expected]
    assert "_unknown_" not in labels(*words, wake="wake", size=size)


def test_each_of_several_wake_labels_wakes_the_stream():
    samples = scene(13, {1: "low", 2.5: "high", 6: "high", 8: "mid", 9.5: "high"})
    events = tone_model()[0].stream(wake=["low", "mid"], wake_seconds=2).feed(samples)
    assert [event.label for event in events] == ["low", "high", "mid", "high"]


def test_a_label_is_found_as_typed_though_its_folder_or_table_spelt_it_otherwise():
    stored = "cafe\u0301\xa0noir"  # As macOS stores a folder's name, and with a spreadsheet's space.
    manifest = replace(TONES, trees={"label": label_tree(["low", ["mid", stored]])})
    assert Detector(manifest, wake="Café noir").wake_labels == {stored}


def test_the_active_labels_change_while_listening_and_wake_labels_stay():
    stream, samples = (
        tone_model()[0].stream(wake="low", labels="mid"),
        scene(5, {1: "low", 2: "mid", 3: "high"}),
    )
    found = []
    for active in (["HIGH"], [], None, None):
        found.append([event.label for event in stream.feed(samples)])
        stream.set_labels(active)
    assert found == [["low", "mid"], ["low", "high"], ["low"], ["low", "mid", "high"]]


def test_commands_count_only_for_a_while_after_the_wake_label():
    model, samples = tone_model()[0], scene(10, {1: "low", 2.5: "mid", 4: "high", 7: "low", 8.5: "mid"})
    events = model.stream(wake="MID", wake_seconds=2).feed(samples)
    assert [event.label for event in events] == ["mid", "high", "mid"]
    with pytest.raises(UsageError, match="Did you mean 'mid'"):
        model.stream(wake="midd")
    with pytest.raises(TypeError, match="sensitivty"):
        model.stream(sensitivty=1)
