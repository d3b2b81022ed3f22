"""Which sounds are reported: by confidence, by the talk around them, and by a wake label."""

from math import inf, log

import pytest

from ehtnn import Event, UsageError
from ehtnn.bundle.manifest import DetectorSettings, Manifest, Mode, VadSettings
from ehtnn.inference.router import route
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.endpointer import Sound
from ehtnn.streaming.vad import HoldOff
from helpers import RATE, label_tree, scene, tone_model

LABELS = ["on", "off", "runs on", "_unknown_", "_silence_"]
MANIFEST = Manifest(
    {}, {}, {"label": label_tree(LABELS)}, Mode("events", 1.0), VadSettings(0.2, 0.9), DetectorSettings(0.5)
)


def judged(*sounds, sensitivity=0.5):
    """From (start, label, confidence), each 0.4 s long; with the sound that brought each event."""
    hold_off, detector, events = HoldOff(MANIFEST), Detector(MANIFEST, sensitivity=sensitivity), []

    def detect(candidates, when):
        for item in candidates:
            label, confidence, *_ = route(MANIFEST.trees, item.logits)
            if detector.accepts(
                Event(label, confidence, item.start, item.end, (), {}, None), item.min_confidence
            ):
                events.append((label, when))

    for number, (start, label, chance) in enumerate(sounds):
        logits = {"n0": [log(chance if name == label else (1 - chance) / 4 + 1e-9) for name in LABELS]}
        sound = Sound(start, start + 0.4, start + 0.6, label != "runs on", None, start)
        detect(hold_off.offer(sound, logits.get), number)
    detect(hold_off.release(inf), "later")
    return events


@pytest.mark.parametrize(
    ("sounds", "expected"),
    [
        ([(1, "on", 0.92)], [("on", 0)]),
        ([(1, "on", 0.6)], [("on", "later")]),
        ([(1, "on", 0.4)], []),
        ([(1, "on", 0.92), (1.45, "on", 0.6)], [("on", 0)]),
        ([(1, "on", 0.92), (1.7, "on", 0.6)], [("on", 0), ("on", "later")]),
        ([(1, "on", 0.6), (2, "_unknown_", 0.9)], []),
        ([(1, "on", 0.6), (2, "runs on", 1.0)], []),
        ([(1, "on", 0.6), (2.3, "_unknown_", 0.9)], [("on", 1)]),
        ([(1, "on", 0.6), (1.7, "_silence_", 0.9)], [("on", "later")]),
        ([(1, "on", 0.6), (1.7, "off", 0.6)], [("on", 1), ("off", "later")]),
        ([(0, "_unknown_", 0.9), (1, "on", 0.92)], []),
        ([(0, "_unknown_", 0.9), (1, "on", 0.995)], [("on", "later")]),
        ([(0, "_unknown_", 0.9), (1, "on", 0.6), (2, "off", 0.6)], [("off", "later")]),
        ([(0, "runs on", 1), (0.5, "runs on", 1), (1, "runs on", 1), (3, "on", 0.6)], []),
        ([(0, "runs on", 1), (0.5, "runs on", 1), (1, "runs on", 1), (3, "on", 0.92)], [("on", "later")]),
        ([(0, "runs on", 1), (0.5, "runs on", 1), (2, "on", 0.92), (2.8, "_unknown_", 1)], []),
        ([(0, "runs on", 1), (0.5, "runs on", 1), (1, "runs on", 1), (4.5, "on", 0.92)], [("on", 3)]),
        ([(0, "runs on", 1), (0.5, "runs on", 1), (1, "runs on", 1), (4, "on", 0.6)], [("on", "later")]),
        ([(0, "_silence_", 0.9), (1, "on", 0.6)], [("on", "later")]),
    ],
)
def test_a_doubtful_command_needs_quiet_around_it(sounds, expected):
    assert judged(*sounds) == expected


def test_sensitivity_moves_both_thresholds():
    assert judged((1, "on", 0.4), (3, "off", 0.8), sensitivity=0.8) == [("on", 1), ("off", 1)]
    assert judged((1, "on", 0.6), (3, "off", 0.92), sensitivity=0.2) == [("off", "later")]
    with pytest.raises(UsageError, match="from 0 to 1"):
        Detector(MANIFEST, sensitivity=float("nan"))


@pytest.mark.parametrize("size", [160, 10**6])
def test_a_stream_reports_a_doubtful_command_once_the_quiet_has_passed(size):
    stream = tone_model(proposer=VadSettings(0.2, 1.0))[0].stream()
    samples = scene(4, {2.2: "low"})
    reported = [at for at in range(0, len(samples), size) if stream.feed(samples[at : at + size])]
    assert reported == [pytest.approx(3.45 * RATE, rel=0.02) if size == 160 else 0]


def test_commands_count_only_for_a_while_after_the_wake_label():
    model, samples = tone_model()[0], scene(10, {1: "low", 2.5: "mid", 4: "high", 7: "low", 8.5: "mid"})
    events = model.stream(wake="MID", wake_seconds=2).feed(samples)
    assert [event.label for event in events] == ["mid", "high", "mid"]
    with pytest.raises(UsageError, match="Did you mean 'mid'"):
        model.stream(wake="midd")
    with pytest.raises(TypeError, match="sensitivty"):
        model.stream(sensitivty=1)
