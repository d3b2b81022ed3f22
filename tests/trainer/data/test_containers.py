import av
import numpy as np
import pytest

import ehtnn
from ehtnn.audio.files import read_audio
from helpers import one_error, run_cli, scene, tone_model, without


def write(path, container, codec, layout="stereo"):
    samples = scene(3, {1: "mid"}, 48_000)
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, 48_000, layout=layout)
        frame = av.AudioFrame.from_ndarray(
            np.stack([samples, -samples] * (len(stream.layout.channels) // 2)), "fltp", layout
        )
        frame.sample_rate = 48_000
        file.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [("a.m4a", "ipod", "aac"), ("a.aac", "adts", "aac"), ("a.webm", "webm", "libopus")],
)
def test_phone_and_browser_recordings_are_read(tmp_path, name, container, codec):
    path, (model, _) = write(tmp_path / name, container, codec), tone_model()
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
