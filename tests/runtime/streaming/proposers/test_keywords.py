"""Streams of a keyword model, on synthetic voices that it was enrolled with."""

import gc
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr

import ehtnn
from ehtnn.bench.streams import time_levels
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.events import Event
from helpers import RATE
from keywords import COMMAND, EASY, VOICES, WAKE, edit_manifest, events_of, hiss, labels_of, room, said

BOTH = room(2, said(WAKE), 3, said(None), 1, said(COMMAND, "f3"), 1)


def facts(events):
    return [(event.label, event.start, event.end, event.confidence) for event in events]


def test_a_span_that_stretches_a_reported_phrase_is_no_new_event(enrolled):
    detector, spans = Detector(enrolled.manifest), [(1.3, 2.0), (1.6, 4.1), (1.9, 2.7)]
    events = (Event(WAKE, 1.0, *span, (), {}, hiss(0)) for span in spans)
    assert [*map(detector.accepts, events)] == [True, False, True]


@pytest.mark.parametrize("label", [WAKE, COMMAND])
def test_a_phrase_gives_one_event_with_its_time_and_audio(enrolled, label):
    for voice in VOICES[:5]:
        speech = said(label, voice)
        (event,) = events_of(enrolled, room(4, speech, 2))
        assert (event.label, event.path) == (label, ("phrase", "label"))
        assert (event.start, event.end) == pytest.approx((4, 4 + len(speech) / RATE), abs=0.3)
        assert (event.samples**2).sum() == pytest.approx((speech**2).sum(), rel=0.05)


def test_other_speech_gives_none(enrolled):
    assert labels_of(enrolled, room(*(said(None, voice) for voice in VOICES)), sensitivity=0.5) == []


def test_a_phrase_needs_no_pause_around_it(enrolled):
    samples = room(said(None), said(WAKE), said(COMMAND), said(None, "m3"))
    assert labels_of(enrolled, samples) == labels_of(enrolled, samples, wake=WAKE) == [WAKE, COMMAND]


def test_a_phrase_that_is_said_twice_gives_two_events(enrolled):
    assert labels_of(enrolled, room(1, said(COMMAND), 0.3, said(COMMAND), 1)) == [COMMAND] * 2


def test_a_later_sound_does_not_end_the_same_phrase_again(enrolled):
    for gap in (0.2, 0.4, 0.6, 0.8, 1.0):
        samples = room(1, said(WAKE), gap, said(None)[:RATE], 1, said(COMMAND), gap, said(None, "f5")[:RATE])
        assert labels_of(enrolled, samples, sensitivity=1) == [WAKE, COMMAND]


def test_it_is_found_under_another_talker(enrolled):
    television = np.concatenate([said(None, voice) for voice in VOICES[1:4]]) / 5
    television[3 * RATE :][: len(said(COMMAND))] += said(COMMAND)
    assert labels_of(enrolled, room(television), sensitivity=0.5) == [COMMAND]


@pytest.mark.parametrize("size", [7, 160, 1_001, 3_840, 50_000])
def test_events_do_not_depend_on_the_size_of_chunks(enrolled, size):
    expected = facts(events_of(enrolled, BOTH, len(BOTH)))
    assert [label for label, *_ in expected] == [WAKE, COMMAND]
    assert facts(events_of(enrolled, BOTH, size)) == expected


def test_another_rate_gives_the_same_events(enrolled):
    events = events_of(enrolled, soxr.resample(BOTH, RATE, 44_100), sample_rate=44_100)
    for event, expected in zip(events, events_of(enrolled, BOTH), strict=True):
        assert (event.label, event.end) == (expected.label, pytest.approx(expected.end, abs=0.1))


@pytest.mark.parametrize(("before", "after"), [(0, 2), (2, 0), (0, 0), (2.1, 0), (2.2, 0)])
def test_a_phrase_at_the_very_start_or_end_is_found(enrolled, before, after):
    for label in (WAKE, COMMAND):
        samples = room(before, said(label, "f3"), after)
        (event,) = events_of(enrolled, samples)
        assert event.label == label and 0 <= event.start < event.end <= len(samples) / RATE + 0.001


@pytest.mark.parametrize("size", [0, 1, 399, 400, 3_000, 4_080])
def test_a_moment_of_audio_can_be_flushed(enrolled, size):
    assert labels_of(enrolled, hiss(1)[:size], report_unknown=True, wake=()) == []


def test_an_event_comes_soon_after_its_phrase(enrolled):
    samples, stream = room(3, said(WAKE), 2), enrolled.stream(**EASY)
    (fed,) = (at + 160 for at in range(0, len(samples), 160) if stream.feed(samples[at : at + 160]))
    assert fed / RATE - (3 + len(said(WAKE)) / RATE) < 0.6


@pytest.mark.parametrize("level", [0, 5e-4, 5e-3])
def test_the_gate_causes_no_miss_and_times_stay_right_after_long_quiet(enrolled, level):
    pauses = [60, 3.03, 4.07, 5.11, 20.17]
    samples = room(*(part for pause in pauses for part in (pause, said(COMMAND))), 1, level=level)
    ends = np.cumsum(np.array(pauses) + len(said(COMMAND)) / RATE)
    assert [event.end for event in events_of(enrolled, samples, 16_000)] == pytest.approx(ends, abs=0.3)


def test_the_trunk_rests_in_quiet_and_the_nodes_in_other_speech(enrolled):
    quiet, speech = (time_levels(enrolled, x) for x in (hiss(20), room(*(said(None, v) for v in VOICES))))
    assert quiet["trunk"].runs_an_hour < 0.2 * quiet["gate"].runs_an_hour
    assert speech["trunk"].runs_an_hour >= 0.9 * quiet["gate"].runs_an_hour > 0
    assert speech["rescoring"].runs_an_hour < 0.01 * speech["trunk"].runs_an_hour
    assert speech["nodes"].runs_an_hour < 0.3 * speech["trunk"].runs_an_hour


def test_rescoring_steadies_a_score_against_the_phase_of_the_trunk(keyword_bundle):
    def best(model, samples):
        stream, offered = model.stream(), []
        stream.on_candidate = lambda event, _: offered.append(event.confidence)
        stream.feed(samples)
        return max(offered)

    def spread(within):
        model = ehtnn.load(edit_manifest(keyword_bundle, {"proposer/rescore_within": within}))
        rooms = [
            [room(0.5 + shift / 100, said(WAKE, voice), 0.6) for shift in range(8)] for voice in VOICES[:4]
        ]
        found = np.array([[best(model, samples) for samples in each] for each in rooms])
        return np.log(found / (1 - found)).std(axis=1).mean()

    assert spread(1_000) < 0.75 * spread(0)


def test_lost_audio_keeps_the_time_and_a_reset_starts_it_again(enrolled):
    stream, samples = enrolled.stream(**EASY), room(1, said(WAKE), 1)
    (first,), _, (second,) = stream.feed(samples), stream.skip(10), stream.feed(samples)
    assert second.end - first.end == pytest.approx(10 + len(samples) / RATE, abs=0.002)
    stream.reset()
    assert facts(stream.feed(samples)) == facts([first])


def test_a_command_counts_only_after_the_wake_word(enrolled):
    samples = room(1, said(COMMAND), 1, said(WAKE), 1, said(COMMAND), 6, said(COMMAND), 1)
    assert labels_of(enrolled, samples, wake=WAKE) == [WAKE, COMMAND]
    assert labels_of(enrolled, samples, labels=[COMMAND]) == [COMMAND] * 3


@pytest.mark.parametrize("gap", [0, 1])
def test_unmatched_speech_is_reported_only_after_the_wake_word(enrolled, gap):
    options = {"wake": WAKE, "report_unknown": True}
    samples = room(said(None), 1, said(WAKE), gap, said(None), 2)
    assert labels_of(enrolled, samples, **options) == [WAKE, "_unknown_"]
    assert labels_of(enrolled, room(1, said(WAKE), gap, said(COMMAND), 2), **options) == [WAKE, COMMAND]


def test_memory_stays_flat(enrolled):
    stream = enrolled.stream(wake=WAKE, report_unknown=True, **EASY)

    def held_after(rounds):
        for _ in range(rounds):
            assert stream.feed(BOTH)
        stream.feed(hiss(1))
        gc.collect()
        sys._clear_type_cache()  # It keeps thousands of the names that NumPy looks up.
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(2), held_after(8)
    finally:
        tracemalloc.stop()
    assert after - before < 10_000


def test_threads_share_a_model(enrolled):
    recordings = [
        room(1, said(label, voice), 1, said(None)) for label in (WAKE, COMMAND) for voice in VOICES[:2]
    ]

    def work(samples):
        return facts(events_of(enrolled, samples, 640)), enrolled.classify(samples[:40_000], sample_rate=RATE)

    expected = [*map(work, recordings)]
    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(work, recordings * 2)] == expected * 2
    assert all(events for events, _ in expected)
