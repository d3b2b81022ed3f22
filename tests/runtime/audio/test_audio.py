import io
import os
import threading
from contextlib import suppress

import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.audio.files import open_audio, read_audio, read_chunks
from ehtnn.audio.finding import audio_files
from ehtnn.audio.samples import ChunkConverter, convert
from helpers import RATE, one_error, run_cli, scene, tone, tone_model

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
    np.testing.assert_allclose(ChunkConverter(RATE, RATE).feed(samples, last=True), CLIP, atol=tolerance)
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


def chunk(kind, content):
    return kind + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


@pytest.mark.parametrize("fmt_bytes", [16, 18, 40])
@pytest.mark.parametrize("odd_byte", [b"", b"\x01"])
def test_any_chunks_around_the_samples_change_nothing(tmp_path, fmt_bytes, odd_byte):
    plain = encoded("WAVEX" if fmt_bytes == 40 else "WAV")
    fmt = plain[20 : 20 + fmt_bytes] if fmt_bytes == 40 else plain[20:36].ljust(fmt_bytes, b"\0")
    tags = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"odd"))
    parts = [
        chunk(b"JUNK", bytes(27)),
        chunk(b"fmt ", fmt),
        tags,
        chunk(b"data", INT16.tobytes() + odd_byte),
        tags,
    ]
    (path := tmp_path / "a.WAV").write_bytes(chunk(b"RIFF", b"WAVE" + b"".join(parts)))
    for samples in (*read_chunks(path, RATE, only_whole=True), through_pipe(path.read_bytes())):
        np.testing.assert_array_equal(samples, INT16 / 32_768)


def test_a_wav_whose_recorder_was_stopped_is_read_past_its_stale_size_but_a_tag_is_no_sound():
    stale = chunk(b"RIFF", encoded("WAV")[8:36] + chunk(b"data", INT16[:1_000].tobytes()))
    np.testing.assert_array_equal(read_audio(stale + INT16[1_000:].tobytes(), RATE), INT16 / 32_768)
    assert len(read_audio(stale + b"ID3\x03" + bytes(9_000), RATE)) == 1_000


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "AU"])
def test_a_file_that_is_cut_short_is_classified_but_not_taken_as_whole(container):
    content = encoded(container)
    assert tone_model()[0].classify(content[:-6_000]).label == "mid"
    assert len(next(read_chunks(content, RATE, only_whole=True))) == len(CLIP)
    with pytest.raises(ehtnn.AudioError, match="cut short"):
        next(read_chunks(content[:-6_000], RATE, only_whole=True))


@pytest.mark.parametrize("before", [b"", b"ID3\x03\0\0\0\0\x01\x02" + bytes(130)])
@pytest.mark.parametrize(
    "after",
    [b"", b"TAG" + bytes(125), bytes(3_000)],
    ids=len,
)
def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path, before, after):
    samples = scene(10, {9: "mid"}, hiss=1e-5) + np.pad(scene(1, {}, hiss=0.2), (0, 9 * RATE))
    soundfile.write(
        buffer := io.BytesIO(), samples, RATE, format="MP3", bitrate_mode="VARIABLE", compression_level=0.3
    )
    whole = buffer.getvalue()
    np.testing.assert_allclose(read_audio(whole, RATE), soundfile.read(io.BytesIO(whole))[0], atol=1e-6)
    (path := tmp_path / "a.mp3").write_bytes(before + whole[whole.index(whole[:2], 100) : -5] + after)
    assert len(read_audio(path, RATE)) / RATE == pytest.approx(10, abs=0.1)


def test_an_mp3_in_a_pipe_is_not_taken_for_raw_pcm_nor_the_reverse():
    assert "must carry WAV" in one_error(run_cli("listen", "--input", "-", input=encoded("MP3")))
    assert run_cli("listen", "--input", "-", input=b"\xff\xfb" + INT16.tobytes()).returncode == 0


def test_a_folder_that_may_not_be_opened_is_not_passed_over(tmp_path, monkeypatch):
    def scan(path, real=os.scandir):
        if path.endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (tmp_path / "private").mkdir()
    monkeypatch.setattr(os, "scandir", scan)
    assert audio_files(tmp_path) == [tmp_path / "private"]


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
    (tmp_path / "bare.wav").touch()
    causes = {
        "text.wav": "Convert it",
        "empty.wav": "no samples",
        "bare.wav": "is empty",
        "gone.wav": "No such",
    }
    for name, cause in causes.items():
        with pytest.raises(ehtnn.AudioError, match=f"{name}.*{cause}"):
            read_audio(tmp_path / name, RATE)


def test_listing_skips_hidden_files_and_survives_a_link_loop(tmp_path):
    for name in ["a/1.WAV", "a/deep/2.flac", "a/._1.wav", "__MACOSX/3.wav", ".git/4.wav", "a/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [path.name for path in audio_files(tmp_path)] == ["1.WAV", "2.flac"]
