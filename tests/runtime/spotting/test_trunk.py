import numpy as np
import pytest

import ehtnn
from ehtnn.spotting.phrase_features import span_features, vector_size
from ehtnn.spotting.trunk import STEP_FRAMES, STRIDE
from helpers import RATE
from keywords import COMMAND, WAKE, labels_of, room, said


def chances(trunk, rows):
    return np.exp(rows[:, : trunk.classes])


def test_steps_with_a_state_give_the_rows_of_one_call(enrolled_folder, enrolled, installed_engine):
    trunk = ehtnn.load(enrolled_folder, engine=installed_engine).spotter.trunk
    frames = trunk.frontend(room(0.5, said(None)))[:240]
    state, parts = trunk.new_state(), []
    for part in np.split(frames, STEP_FRAMES * np.array([1, 2, 5, 6, 20])):
        rows, state = trunk.step(part, state)
        parts.append(rows)
    stepped, whole = (
        chances(trunk, np.concatenate(parts)),
        chances(trunk, enrolled.spotter.trunk.rows(frames)),
    )
    assert stepped.shape == (240 // STRIDE, trunk.classes)
    assert stepped.sum(axis=1) == pytest.approx(1, abs=0.01)
    assert abs(stepped - whole).sum(axis=1).mean() < 0.1
    assert (stepped[:8, 0] > 0.5).all() and (stepped[:, 0] < 0.5).sum() > 10


def test_each_engine_finds_the_phrases_in_a_clip_and_in_a_stream(enrolled_folder, installed_engine):
    model = ehtnn.load(enrolled_folder, engine=installed_engine)
    assert [model.classify(said(x), sample_rate=RATE).label for x in (WAKE, COMMAND)] == [WAKE, COMMAND]
    samples = room(2, said(WAKE), 3, said(COMMAND, "f3"), 1)
    assert labels_of(model, samples, size=160) == labels_of(model, samples, size=RATE) == [WAKE, COMMAND]


def test_it_is_causal(enrolled):
    trunk = enrolled.spotter.trunk
    one, other = (trunk.rows_of(room(said(None)[:16_000], said(None, voice))) for voice in ("f2", "m3"))
    difference = abs(chances(trunk, one[:50]) - chances(trunk, other[:50])).max(axis=1)
    assert difference[:24].max() < 0.1 and difference[24:].max() > 0.5


def test_features_are_the_same_alone_or_in_a_batch_and_at_either_end_of_the_rows(enrolled):
    trunk, phones = enrolled.spotter.trunk, enrolled.spotter.phones[0]
    rows = trunk.clip_rows(said(WAKE))
    ends = np.arange(len(rows))
    together = span_features(rows, trunk.classes, phones, ends).vectors
    assert together.shape == (len(rows), vector_size(len(phones), rows.shape[1] - trunk.classes - 1))
    assert np.isfinite(together).all()
    for end in (0, len(rows) // 2, len(rows) - 1):
        alone = span_features(rows, trunk.classes, phones, ends[end : end + 1]).vectors
        assert alone[0] == pytest.approx(together[end], abs=1e-3)
