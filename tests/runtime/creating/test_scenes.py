from itertools import islice, repeat

import numpy as np
import pytest

from ehtnn.creating.scenes import NEGATIVE_SCENES, SCENES, Mixer, reverberate, room_response
from ehtnn.errors import UsageError
from ehtnn.inference.vad import trim

RATE = 16_000
NAMED = {scene.name: scene for scene in SCENES}


def tone(hertz, seconds, amplitude=0.3):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype("f")


def dbfs(samples, start=0.0, end=None):
    return 20 * np.log10(samples[round(start * RATE) : end and round(end * RATE)].std())


def strongest_hertz(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def mixer(seed=0):
    padded_sentence = np.pad(tone(2_000, 2), RATE)
    return Mixer([tone(100, 3, 0.01)], [padded_sentence], seed=seed)


@pytest.mark.parametrize(
    ("name", "far_off", "before", "after"),
    [
        ("alone", -66, -66, -66),
        ("noise", -36, -36, -36),
        ("television", -36, -36, -36),
        ("run-on", -66, -66, -26),
        ("mid-sentence", -66, -26, -26),
    ],
)
def test_each_scene_has_its_levels(name, far_off, before, after):
    samples, start, end = mixer().place(tone(500, 1), NAMED[name])
    assert (len(samples), samples.dtype, start, end) == (8 * RATE, np.float32, 3.5, 4.5)
    spans = [(0, 2), (2, 3.5), (3.5, 4.5), (4.5, 6), (6, 8)]
    wanted = [far_off, before, -26, after, far_off]
    assert [dbfs(samples, *span) for span in spans] == pytest.approx(wanted, abs=0.5)


def test_run_on_speech_starts_as_the_phrase_ends():
    halting = Mixer(speech=[np.concatenate([np.pad(tone(300 * n, 0.5), RATE) for n in range(1, 9)])])
    pitches = set()
    for _ in range(8):
        samples, start, end = halting.place(tone(500, 1), NAMED["mid-sentence"])
        assert dbfs(samples, end + 0.02, end + 0.05) > -28
        assert dbfs(samples, start - 0.05, start - 0.02) > -28
        pitches.add(strongest_hertz(samples[round(end * RATE) :]))
    assert len(pitches) > 1


def test_the_background_comes_from_the_right_source():
    heard = {name: mixer().place(tone(500, 1), NAMED[name]).samples[:RATE] for name in NAMED}
    assert strongest_hertz(heard["noise"]) == pytest.approx(100, abs=3)
    assert strongest_hertz(heard["television"]) == pytest.approx(2_000, abs=3)
    assert dbfs(heard["far"]) == pytest.approx(-44, abs=0.2)


def test_a_room_has_its_decay_and_its_direct_ratio():
    response = room_response(0.5, -3, RATE, np.random.default_rng(0))
    assert 10 * np.log10(response[0] ** 2 / (response[1:] ** 2).sum()) == pytest.approx(-3, abs=0.01)
    assert dbfs(response, 0.05, 0.15) - dbfs(response, 0.3, 0.4) == pytest.approx(30, abs=1)


def test_reverberation_is_convolution():
    random = np.random.default_rng(0)
    samples, response = random.standard_normal(9_000, "f"), room_response(0.05, 0, RATE, random)
    exact = np.convolve(samples, response)
    exact *= np.linalg.norm(samples) / np.linalg.norm(exact)
    np.testing.assert_allclose(reverberate(samples, response), exact, atol=1e-4)


def test_trimming_keeps_a_weak_fricative_and_drops_a_click():
    samples = np.random.default_rng(0).normal(0, 1e-4, 3 * RATE).astype("f")
    samples[RATE : RATE + 8_000] += tone(400, 0.5)
    samples[RATE + 9_000 : RATE + 12_000] += tone(6_000, 3_000 / RATE, 0.01)
    samples[-4_000] = 0.9
    assert len(trim(samples, RATE)) == pytest.approx(12_000, abs=640)


@pytest.mark.parametrize("size", [0, 10, RATE])
def test_silence_is_left_whole_and_stays_silent(size):
    silence = np.zeros(size, "f")
    assert len(trim(silence, RATE)) == size
    assert dbfs(mixer().place(silence, NAMED["alone"]).samples) == pytest.approx(-66, abs=0.1)


@pytest.mark.parametrize("scene", NEGATIVE_SCENES, ids=lambda scene: scene.name)
def test_negatives_keep_their_length_and_come_at_the_level_of_a_phrase(scene):
    hiss = np.random.default_rng(0).normal(0, 0.003, 70 * RATE).astype("f")
    blocks = list(mixer().play([hiss, hiss[:0], 50 * hiss[:100]], scene))
    assert sum(map(len, blocks)) == len(hiss) + 100
    assert max(map(len, blocks)) <= 30 * RATE
    assert dbfs(np.concatenate(blocks)) == pytest.approx(-26, abs=0.5)


def test_endless_negatives_are_read_as_they_are_needed():
    assert len(list(islice(mixer().play(repeat(tone(500, 1)), NAMED["far"]), 3))) == 3


def test_a_seed_fixes_the_audio():
    first, again, other = (mixer(seed).place(tone(500, 1), NAMED["far"]).samples for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_without_sources_noise_is_synthetic_and_speech_is_refused():
    assert dbfs(Mixer().place(tone(500, 1), NAMED["noise"]).samples, 0, 3) == pytest.approx(-36, abs=0.5)
    with pytest.raises(UsageError, match="other speech"):
        Mixer().place(tone(500, 1), NAMED["television"])
