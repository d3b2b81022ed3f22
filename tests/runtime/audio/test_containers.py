import numpy as np
import pytest

import ehtnn
from ehtnn.audio.files import read_audio, read_chunks
from ehtnn.audio.finding import audio_files
from helpers import one_error, run_cli, scene, tone_model, without

av = pytest.importorskip("av")


def write(path, container, codec, layout="stereo", rate=48_000, **options):
    samples = scene(3, {1: "mid"}, rate)
    with av.open(str(path), "w", container, options) as file:
        stream = file.add_stream(codec, rate, layout=layout, bit_rate=64_000)
        frame = av.AudioFrame.from_ndarray(
            np.stack([samples, -samples] * (len(stream.layout.channels) // 2)), "fltp", layout
        )
        frame.sample_rate = rate
        file.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        *((f"a.{suffix}", suffix, "aac") for suffix in ("mp4", "3gp", "mov")),
        ("a.m4a", "ipod", "aac"),
        ("a.aac", "adts", "aac"),
        ("a.webm", "webm", "libopus"),
        ("a.mka", "matroska", "aac"),
        ("a.wma", "asf", "wmav2"),
        ("a.avi", "avi", "pcm_s16le"),
    ],
)
def test_phone_and_browser_recordings_are_read(tmp_path, name, container, codec):
    path, (model, _) = write(tmp_path / name, container, codec), tone_model()
    assert audio_files(tmp_path) == [path]
    assert len(read_audio(path, 16_000)) / 16_000 == pytest.approx(3, abs=0.06)
    assert model.classify(path).label == model.classify(path.read_bytes()).label == "mid"
    with pytest.raises(ehtnn.AudioError):
        model.classify(path.read_bytes()[:40])


def test_eight_channels_and_an_aac_behind_a_tag(tmp_path):
    tagged = b"ID3\x03\0\0\0\0\x01\x02" + bytes(130) + write(tmp_path / "a.aac", "adts", "aac").read_bytes()
    for source in (write(tmp_path / "a.m4a", "ipod", "aac", "7.1"), tagged):
        assert tone_model()[0].classify(source).label == "mid"


def test_without_the_extra_the_error_names_it(tmp_path):
    result = run_cli("classify", write(tmp_path / "a.m4a", "ipod", "aac"), env=without(tmp_path, "av"))
    assert "[formats]" in one_error(result)


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("adts", "aac"), ("webm", "libopus")])
def test_joined_recordings_are_all_read(tmp_path, container, codec):
    parts = [write(tmp_path / "a", container, codec, rate=rate).read_bytes() for rate in (48_000, 24_000)]
    (samples,) = read_chunks(b"".join(parts), 16_000, only_whole=True)
    assert len(samples) / 16_000 == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(
    ("container", "codec", "options"), [("mp4", "aac", {"movflags": "faststart"}), ("webm", "libopus", {})]
)
def test_a_truncated_recording_is_not_taken_as_whole(tmp_path, container, codec, options):
    whole = write(tmp_path / "a", container, codec, **options).read_bytes()
    with pytest.raises(ehtnn.AudioError, match="cut short"):
        next(read_chunks(whole[: len(whole) * 3 // 4], 16_000, only_whole=True))
