import io
import os
import threading
from contextlib import suppress

import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.audio import ChunkConverter, convert
from ehtnn.files import open_audio, read_audio
from ehtnn.finding import audio_files
from helpers import RATE, scene, tone, tone_model

CLIP = scene(1, {0.3: "mid"})
INT16 = np.rint(CLIP * 32768).astype(np.int16)


@pytest.mark.parametrize(
    ("samples", "tolerance"),
    [
        (INT16, 2e-5),
        (INT16.astype(">i2"), 2e-5),
        (INT16.tobytes(), 2e-5),
        (INT16.astype(np.int32) << 16, 2e-5),
        (np.rint(CLIP * 128 + 128).astype(np.uint8), 5e-3),
        (CLIP.astype(np.float64), 0),
        (np.repeat(CLIP, 2)[::2], 0),
        (np.stack([CLIP, -CLIP], axis=1), 0),
        (np.stack([0 * CLIP, CLIP], axis=1), 0),
    ],
    ids=["int16", "big-endian", "bytes", "int32", "uint8", "float64", "strided", "antiphase", "dead channel"],
)
def test_every_form_gives_the_same_samples(samples, tolerance):
    np.testing.assert_allclose(convert(samples, RATE, RATE), CLIP, atol=tolerance)
    np.testing.assert_allclose(ChunkConverter(RATE, RATE).feed(samples), CLIP, atol=tolerance)
    assert tone_model()[0].classify(samples, sample_rate=RATE).label == "mid"


@pytest.mark.parametrize("rate", [8_000, 22_050, 44_100, 48_000])
def test_any_rate_gives_the_same_label(rate):
    assert tone_model()[0].classify(tone("high", rate=rate), sample_rate=rate).label == "high"


def test_slight_overshoot_is_accepted():
    assert convert(tone("low", level=1.05), RATE, RATE).max() > 1


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (INT16.astype(np.float32), RATE, "divide by 32768"),
        (np.append(CLIP, np.nan), RATE, "NaN"),
        (np.append(CLIP, -np.inf), RATE, "infinity"),
        (np.stack([CLIP, CLIP]), RATE, r"\(samples, channels\)"),
        (INT16.astype(np.int64), RATE, "int64"),
        (b"abc", RATE, "even number"),
        (CLIP, 16, "in hertz"),
        (CLIP, None, "need their rate"),
    ],
)
def test_bad_samples_are_refused(samples, rate, message):
    with pytest.raises(ehtnn.EhtnnError, match=message):
        tone_model()[0].classify(samples, sample_rate=rate)


@pytest.mark.parametrize(
    ("name", "container", "encoding"),
    [
        ("a.WAV", "WAV", "PCM_24"),
        ("a.wav", "WAVEX", "FLOAT"),
        ("a.wav", "RF64", "PCM_16"),
        ("wrong suffix.raw", "FLAC", "PCM_16"),
    ],
)
def test_files_are_read_by_content(tmp_path, name, container, encoding):
    soundfile.write(tmp_path / name, CLIP, RATE, encoding, format=container)
    np.testing.assert_allclose(read_audio(tmp_path / name, RATE), CLIP, atol=1e-4)


def through_pipe(content):
    reading, writing = os.pipe()

    def write():
        with open(writing, "wb") as pipe, suppress(BrokenPipeError):
            pipe.write(content)

    threading.Thread(target=write).start()
    try:
        with open_audio(reading) as decoded:
            return np.concatenate(list(decoded.blocks))
    finally:
        os.close(reading)


def encoded(container, encoding=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, CLIP, RATE, encoding, format=container)
    return buffer.getvalue()


@pytest.mark.parametrize("size", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
@pytest.mark.parametrize("form", [("WAV", "PCM_16"), ("WAVEX", "PCM_24"), ("WAV", "FLOAT")])
def test_a_wav_with_no_true_size_is_read_to_the_real_end(tmp_path, size, form):
    wav = encoded(*form)
    at = wav.index(b"data") + 4
    wav = wav[:4] + size + wav[8:at] + size + wav[at + 4 :]
    (tmp_path / "a.wav").write_bytes(wav)
    for samples in (read_audio(tmp_path / "a.wav", RATE), read_audio(wav, RATE), through_pipe(wav)):
        np.testing.assert_allclose(samples, CLIP, atol=1e-4)


def test_a_pipe_carries_wav_and_its_closing_tags_are_not_sound():
    assert len(through_pipe(encoded("WAV") + b"LIST\x04\0\0\0INFO")) == len(CLIP)
    with pytest.raises(ehtnn.AudioError, match="must carry WAV"):
        through_pipe(encoded("FLAC")[:1_000])


@pytest.mark.parametrize(
    ("container", "rate"), [("MP3", None), ("FLAC", None), ("OGG", 48_000), ("WAV", 48_000)]
)
def test_a_files_bytes_are_decoded_and_not_taken_for_pcm(container, rate):
    assert tone_model()[0].classify(encoded(container), sample_rate=rate).label == "mid"


def test_unreadable_files_are_named(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    soundfile.write(tmp_path / "empty.wav", CLIP[:0], RATE)
    for name, cause in {"text.wav": "Convert it", "empty.wav": "no samples", "gone.wav": "No such"}.items():
        with pytest.raises(ehtnn.AudioError, match=f"{name}.*{cause}"):
            read_audio(tmp_path / name, RATE)


def test_listing_skips_hidden_files_and_survives_a_link_loop(tmp_path):
    for name in ["a/1.WAV", "a/deep/2.flac", "a/._1.wav", "__MACOSX/3.wav", ".git/4.wav", "a/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [path.name for path in audio_files(tmp_path)] == ["1.WAV", "2.flac"]
