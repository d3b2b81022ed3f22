import asyncio
import logging
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from unittest.mock import ANY

import numpy as np
import pytest

from ehtnn.bundle.manifest import Mode
from helpers import RATE, TONES, scene, tone_model

STARTS = {1.0: "low", 2.5: "high", 3.3: "mid"}


def streamed(samples, size=1_280, rate=RATE, model=None):
    stream = (model or tone_model()[0]).stream(sample_rate=rate)
    events = [event for at in range(0, len(samples), size) for event in stream.feed(samples[at : at + size])]
    return events + stream.flush()


def outline(events):
    return [(event.label, event.start, event.end) for event in events]


def test_one_event_a_sound_with_its_times():
    events = streamed(scene(5, STARTS))
    assert [event.label for event in events] == list(STARTS.values())
    assert [event.start for event in events] == pytest.approx(list(STARTS), abs=0.05)
    assert [event.end - event.start for event in events] == pytest.approx([0.4] * 3, abs=0.07)


@pytest.mark.parametrize("rate", [RATE, 48_000])
@pytest.mark.parametrize("size", [7, 160, 1_279, 4_096, 10**6])
def test_chunk_size_changes_nothing(rate, size):
    samples = scene(5, STARTS, rate)
    assert outline(streamed(samples, size, rate)) == outline(streamed(samples, rate=rate)) != []


def test_bytes_can_be_cut_inside_a_sample():
    pcm = np.rint(scene(5, STARTS) * 32767).astype("<i2")
    assert outline(streamed(pcm.tobytes(), 333)) == outline(streamed(pcm)) != []


@pytest.mark.parametrize("start", [0, 0.01, 0.55, 0.56, 0.57, 1.6])
def test_a_sound_is_reported_once_wherever_it_lies(start):
    assert [event.label for event in streamed(scene(2, {start: "mid"}))] == ["mid"]


@pytest.mark.parametrize("gain", [1, 0.03])
@pytest.mark.parametrize("hiss", [0, 0.02])
def test_level_and_hiss_do_not_matter(gain, hiss):
    assert [event.label for event in streamed(gain * scene(5, STARTS, hiss=hiss))] == list(STARTS.values())


def test_an_event_comes_soon_after_its_sound():
    assert tone_model()[0].stream().feed(scene(1.7, {1.0: "low"})) != []


@pytest.mark.parametrize("hiss", [0, 0.05])
def test_steady_background_runs_no_node(hiss):
    model, calls = tone_model()
    assert streamed(scene(20, {}, hiss=hiss), model=model) == []
    assert not calls


def test_sound_that_runs_on_is_no_command_but_is_an_utterance():
    samples = scene(8, {1 + 0.5 * n: "mid" for n in range(7)} | {6.0: "low"})
    assert [event.label for event in streamed(samples)] == ["low"]
    sentence, word = streamed(samples, model=tone_model(Mode("utterances", 1.0, pooling="mean"))[0])
    assert (sentence.label, word.label) == ("mid", "low")
    assert sentence.end - sentence.start == pytest.approx(3.4, abs=0.1)


def test_time_goes_on_after_a_flush_or_a_gap_and_restarts_after_a_reset():
    stream, samples = tone_model()[0].stream(), scene(2, {1.0: "low"})
    starts = []
    for pause in (stream.flush, lambda: stream.skip(2**31), stream.reset, stream.flush):
        starts += [event.start for event in stream.feed(samples)]
        pause()
    assert starts == pytest.approx([1, 3, 5 + 2**31, 1], abs=0.05)


def test_memory_stays_flat():
    stream, samples = tone_model()[0].stream(), scene(5, STARTS)
    stream.feed(samples)
    tracemalloc.start()
    for _ in range(40):
        assert len(stream.feed(samples)) == 3
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 3 * samples.nbytes


def test_one_sample_at_a_time_and_random_sizes_change_nothing():
    samples, stream = scene(2, {1.0: "low"}), tone_model()[0].stream()
    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=40))
    uneven = [event for chunk in np.split(samples, cuts) for event in stream.feed(chunk)]
    assert uneven == streamed(samples, 1) == streamed(samples) != []


def test_after_a_reset_silence_gives_nothing_and_the_scores_are_a_new_streams():
    stream, samples = tone_model()[0].stream(), scene(2, {1.0: "low"})
    for _ in range(200):
        stream.feed(samples[: 6 * RATE // 5])
        stream.reset()
        assert stream.feed(np.zeros(RATE // 2, np.float32)) + stream.flush() == []
    stream.reset()
    assert stream.feed(samples) == streamed(samples)


@pytest.mark.parametrize("seed", range(3))
def test_only_the_commands_are_found_in_noise_that_flutters(seed):
    random = np.random.default_rng(seed)
    flutter = np.repeat(10 ** random.uniform(-0.25, 0.25, 125), RATE // 25) * random.normal(0, 0.01, 5 * RATE)
    events = streamed(scene(5, {2.5: "mid", 4: "low"}) + flutter)
    assert [(event.label, round(event.start, 1)) for event in events] == [("mid", 2.5), ("low", 4)]


@pytest.mark.parametrize("delay", [0.1, 0.5, 1.0, 1.4, 1.7])
@pytest.mark.parametrize("before", [0, 0.03, 0.15], ids=["zeros", "30 dB", "16 dB"])
@pytest.mark.parametrize("since", [0, 2.5], ids=["long", "a dropout"])
def test_a_rise_in_the_background_leaves_no_deaf_spot(delay, before, since):
    samples = scene(7, {3 + delay: "mid"}, hiss=0.03)
    samples[round(since * RATE) : 3 * RATE] *= before
    assert outline(streamed(samples)) == [("mid", pytest.approx(3 + delay, abs=0.05), ANY)]


def interference(kind):
    time, random = np.arange(5 * RATE) / RATE, np.random.default_rng(1)
    return {
        "hum": 0.5 * np.sin(2 * np.pi * 50 * time),
        "buzz": 0.4 * np.sign(np.sin(2 * np.pi * 100 * time)),
        "hiss": random.normal(0, 0.2, len(time)),
        "rumble": 0.5 * np.sin(2 * np.pi * 30 * time) * np.sin(2 * np.pi * time) ** 2,
        "offset": np.full(len(time), 0.5),
        "faint hiss": random.normal(0, 1e-4, len(time)),
    }[kind]


@pytest.mark.parametrize("kind", ["hum", "buzz", "hiss", "rumble", "offset", "faint hiss"])
@pytest.mark.parametrize("live", [0, 1])
def test_the_channel_with_the_speech_is_chosen_and_logged(kind, live, caplog):
    samples = np.roll(np.stack([0.3 * scene(5, STARTS), interference(kind)], axis=1), live, axis=1)
    with caplog.at_level(logging.INFO):
        assert [event.label for event in streamed(samples)] == list(STARTS.values())
    assert caplog.text.count(f"channel {live + 1} of 2") == 1
    assert tone_model()[0].classify(samples[: 2 * RATE], sample_rate=RATE).label == "low"


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_speech_that_moves_between_channels_gives_the_same_events_in_any_chunks(rate):
    samples = scene(5, STARTS, rate)[:, None] * (np.arange(5 * rate)[:, None] // (2 * rate) == [0, 1]) + 0.0
    whole = streamed(samples, 10**6, rate)
    assert [event.label for event in whole] == list(STARTS.values())
    for size in (97, 1_280, 30_000):
        assert streamed(samples, size, rate) == whole


def test_streams_on_one_model_in_threads_and_in_asyncio_report_what_each_would_alone():
    model, scenes = (
        tone_model()[0],
        [scene(5, dict(zip(STARTS, order, strict=True))) for order in permutations(TONES)],
    )
    alone = [streamed(samples) for samples in scenes]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda samples: streamed(samples, model=model), scenes)) == alone

    async def listen(samples):
        async def chunks():
            for chunk in np.split(samples, 50):
                yield chunk

        return [event async for event in model.stream().events(chunks())]

    async def main():
        return await asyncio.gather(*map(listen, scenes))

    assert asyncio.run(main()) == alone
