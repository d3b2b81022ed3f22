"""Recordings that were joined end to end, or cut short."""

import errno
import io
import os

import numpy as np
import pytest
import soundfile

from ehtnn import AudioError
from ehtnn.audio.files import open_audio, read_audio, read_chunks
from helpers import RATE, TONES, scene

FORMS = ["MP3", "bare MP3", "tagged MP3", "OGG VORBIS", "OGG OPUS", "FLAC", "WAV", "AIFF"]


def encoded(form, label, rate=RATE, channels=1, seconds=2):
    samples = np.stack([scene(seconds, {1: label}, rate)] * channels, 1)
    container, *encoding = form.removeprefix("bare ").removeprefix("tagged ").split()
    soundfile.write(file := io.BytesIO(), samples, rate, *encoding, format=container)
    content = file.getvalue()
    if form == "bare MP3":  # Without the first frame, which states the length.
        return content[content.index(content[:2], 100) :]
    if form == "tagged MP3":
        return b"ID3\x03\0\0\0\0\x01\x02" + b"\xff\xfb" * 65 + content + b"TAG" + bytes(125)
    return content


def tones_in(samples):
    """The label of the tone in each two seconds."""
    peaks = [np.abs(np.fft.rfft(part, RATE * 4)).argmax() / 4 for part in np.array_split(samples, 3)]
    return [min(TONES, key=lambda label: abs(TONES[label] - peak)) for peak in peaks]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("rate", "channels"), [(RATE, 1), (48_000, 2)])
def test_joined_recordings_are_all_read(tmp_path, form, rate, channels):
    content = (
        encoded(form, "low", rate, channels) + encoded(form, "high") + encoded(form, "mid", rate, channels)
    )
    (tmp_path / "joined").write_bytes(content)
    for source in (content, tmp_path / "joined"):
        samples = np.concatenate([*read_chunks(source, RATE, only_whole=True)])
        assert len(samples) / RATE == pytest.approx(6, abs=0.4 if form == "bare MP3" else 0.01)
        assert tones_in(samples) == ["low", "high", "mid"]


def test_an_mp3_is_read_past_the_length_that_its_first_frame_states():
    content = encoded("MP3", "low") + encoded("bare MP3", "high") + encoded("MP3", "mid")
    assert tones_in(read_audio(content, RATE)) == ["low", "high", "mid"]


def test_joined_wavs_in_a_pipe_are_all_read():
    soundfile.write(file := io.BytesIO(), scene(0.1, {}), RATE, format="WAV")
    reading, writing = os.pipe()
    os.write(writing, (file.getvalue() + b"LIST\x04\0\0\0INFO") * 3)
    os.close(writing)
    with open_audio(reading) as decoded:
        assert sum(map(len, decoded.blocks)) == 0.3 * RATE
    os.close(reading)


@pytest.mark.parametrize("form", FORMS)
def test_a_truncated_recording_is_read_with_a_warning_but_not_taken_as_whole(form, caplog):
    whole = encoded(form, "low", seconds=12)
    cut = whole[: len(whole) * 3 // 4 - 1]
    for content in (cut, whole + cut):
        with pytest.raises(AudioError, match="cut short"):
            list(read_chunks(content, RATE, only_whole=True))
    if form != "FLAC":  # Its decoder cannot tell a missing end from damage.
        assert 4 < len(read_audio(cut, RATE)) / RATE < 10
        assert "cut short" in caplog.text


def test_an_ogg_that_ends_after_a_whole_page_is_truncated_too():
    whole = encoded("OGG OPUS", "low", seconds=5)
    with pytest.raises(AudioError, match="cut short"):
        list(read_chunks(whole[: whole.rindex(b"OggS")], RATE, only_whole=True))


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "Full"), AudioError("Mine"), soundfile.LibsndfileError(2)]
)
def test_the_callers_errors_are_not_blamed_on_the_file(error):
    with pytest.raises(type(error)) as caught, open_audio(encoded("WAV", "low")) as decoded:
        next(decoded.blocks)
        raise error
    assert caught.value is error
