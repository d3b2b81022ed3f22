"""Features and streams, on drawn input. Trees have theirs in test_trees.py."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ehtnn.bundle.manifest import Mode
from ehtnn.corpora import Clip
from ehtnn.frontend import FrontEnd
from ehtnn_trainer.augment.feature_store import FeatureStore
from ehtnn_trainer.data.decoding import from_samples
from helpers import TONES, scene, tone_model

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
frontends = st.builds(
    FrontEnd,
    fft_size=st.integers(64, 1_024),
    hop_size=st.integers(16, 600),
    bands=st.integers(1, 64),
    mel_scale=st.sampled_from(["htk", "slaney"]),
    mel_norm=st.sampled_from(["none", "slaney"]),
    log=st.sampled_from(["ln", "log10"]),
)


def noise(size):
    return np.random.default_rng(size).normal(0, 0.1, size).astype(np.float32)


@seeded
@given(frontends, st.sampled_from(["none", "constant", "reflect"]), st.integers(0, 9_000), st.floats(0, 10))
def test_frames_are_finite_and_as_many_as_promised(frontend, padding, size, gain):
    frontend = replace(frontend, padding=padding)
    frames = frontend(noise(size) * np.float32(gain))
    assert frames.shape == (frontend.frame_count(size), frontend.bands) and np.isfinite(frames).all()


@seeded
@given(frontends, st.integers(0, 70), st.floats(0.01, 10))
def test_a_later_start_gives_the_later_frames_and_a_gain_scales_their_power(frontend, skipped, gain):
    samples = noise(80 * frontend.hop_size + frontend.fft_size)
    later = frontend.power(samples[skipped * frontend.hop_size :] * np.float32(gain))
    np.testing.assert_allclose(later / gain**2, frontend.power(samples)[skipped:], rtol=2e-3, atol=1e-5)


@seeded
@given(st.lists(st.integers(1_000, 20_000), min_size=1, max_size=4), st.floats(0.6, 2))
def test_training_cuts_the_runtimes_own_frames(sizes, speed):
    recordings, frontend = from_samples([*map(noise, sizes)], Clip("", "word")), FrontEnd()
    offsets = np.tile(speed * np.arange(-30, 30, dtype=np.float32), (len(sizes), 1))
    bank = FeatureStore(recordings, frontend, Mode("events", 1))
    for item, cut in zip(
        recordings, bank.cut(np.arange(len(sizes)), offsets, np.random.default_rng(0)), strict=True
    ):
        real, inside = replace(frontend, hop_size=160).power(item.samples()), cut[cut.any(axis=1)]
        errors = np.abs(inside[:, None] / real - 1).max(axis=2)
        assert len(inside) and errors.min(axis=1).max() < 0.005 and (np.diff(errors.argmin(axis=1)) > 0).all()


@seeded
@given(
    st.lists(st.tuples(st.floats(1, 2), st.sampled_from([*TONES])), max_size=5),
    st.sampled_from([8_000, 16_000, 44_100, 48_000]),
    st.lists(st.floats(0, 1), max_size=30),
)
def test_a_stream_reports_each_sound_once_however_it_is_cut(sounds, rate, cuts):
    starts = np.cumsum([gap for gap, _ in sounds]).tolist()
    samples = scene(
        max(starts, default=0) + 0.5, dict(zip(starts, (x for _, x in sounds), strict=True)), rate
    )
    whole, pieces = (tone_model()[0].stream(sample_rate=rate) for _ in range(2))
    chunks = np.split(samples, sorted(round(cut * len(samples)) for cut in cuts))
    events = [event for chunk in chunks for event in pieces.feed(chunk)] + pieces.flush()
    assert [(x.label, x.start, x.end) for x in events] == [
        (x.label, x.start, x.end) for x in whole.feed(samples) + whole.flush()
    ]
    assert [event.label for event in events] == [label for _, label in sounds]
    np.testing.assert_allclose([event.start for event in events], starts, atol=0.06)
