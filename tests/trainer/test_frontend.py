"""The one spectrogram against librosa, which only the test extra installs."""

import librosa
import numpy as np
import pytest

from ehtnn.frontend import FrontEnd

NOISE = np.random.default_rng(0).normal(0, 0.1, 48_000).astype(np.float32)


@pytest.mark.parametrize(
    "frontend",
    [
        FrontEnd(),
        FrontEnd(16_000, 400, 160, 80, 0, 8_000, "slaney", "slaney", "reflect", "log10", 1e-10),
        FrontEnd(22_050, 2_048, 512, 128, 1_200, 11_025, "slaney", "none", "constant"),
    ],
)
def test_it_matches_librosa(frontend):
    power = librosa.feature.melspectrogram(
        y=NOISE,
        sr=frontend.sample_rate,
        n_fft=frontend.fft_size,
        hop_length=frontend.hop_size,
        n_mels=frontend.bands,
        fmin=frontend.min_hz,
        fmax=frontend.max_hz,
        htk=frontend.mel_scale == "htk",
        norm=None if frontend.mel_norm == "none" else "slaney",
        center=frontend.padding != "none",
        pad_mode=frontend.padding,
    )
    log = np.log if frontend.log == "ln" else np.log10
    frames = frontend(NOISE)
    assert frames.dtype == np.float32
    np.testing.assert_allclose(frames, log(np.maximum(power.T, frontend.floor)), atol=1e-3)


def test_a_frame_depends_on_its_own_samples_alone():
    frontend = FrontEnd()
    np.testing.assert_allclose(frontend(NOISE[3_200:9_000]), frontend(NOISE)[10:27], atol=1e-5)


def test_fitting_centres():
    frontend, frames = FrontEnd(bands=1), np.arange(1, 6, dtype=np.float32)[:, None]
    assert frontend.fit(frames, 1, 3).ravel().tolist() == [2, 3, 4]
    assert frontend.fit(frames, 1, 9).ravel().tolist() == [1, 2, 3, 4, 5]
    silent = np.log(frontend.floor)
    assert frontend.fit(frames, 8, 8).ravel() == pytest.approx([silent, 1, 2, 3, 4, 5, silent, silent])
