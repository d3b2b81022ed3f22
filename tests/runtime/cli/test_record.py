"""`ehtnn record`, on a file and on a stand-in for the microphone."""

from contextlib import nullcontext

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from ehtnn.audio.files import read_audio
from ehtnn.audio.microphone import Block, Source
from ehtnn.cli.commands import inputs
from ehtnn.cli.main import main
from helpers import RATE, TONES, scene, tone

ONLY_TAKES = "--takes", 2, "--room-seconds", 0, "--talk-seconds", 0
NOISE = np.random.default_rng(0).normal(0, 1, RATE).astype(np.float32)


def record(folder, *options):
    return CliRunner().invoke(main, ["record", "-o", str(folder / "takes"), *map(str, options)])


def record_file(folder, *sounds):
    """Each sound is followed by two seconds of quiet, except the last."""
    samples = np.concatenate([np.pad(sound, (2 * RATE, 0)) for sound in sounds])
    soundfile.write(folder / "said.wav", samples + scene(len(samples) / RATE, {}, hiss=1e-4), RATE, "FLOAT")
    return record(folder, "low", "high", "--input", folder / "said.wav", *ONLY_TAKES)


def kept(folder, pattern="*"):
    """Each take's folder, and the tone that it holds."""
    names = {hertz: name for name, hertz in TONES.items()}
    files = sorted(folder.glob(f"takes/{pattern}/*"))
    peaks = (np.abs(np.fft.rfft(read_audio(file, RATE), 4 * RATE)).argmax() / 4 for file in files)
    return [(file.parent.name, names[round(peak, -2)]) for file, peak in zip(files, peaks, strict=True)]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (np.clip(tone("low", level=2), -0.999, 0.999), "clipped"),
        (tone("low", level=0.004), "too quiet"),
        (tone("low", 0.08), "too short"),
        (np.tile(np.pad(tone("low"), (0, RATE // 5)), 25), "ran on"),
    ],
    ids=["clipped", "quiet", "short", "long"],
)
def test_a_refused_take_in_a_recording_keeps_its_turn(tmp_path, bad, reason):
    result = record_file(tmp_path, bad, tone("high"), tone("low"), tone("high"))
    assert kept(tmp_path) == [("high", "high"), ("high", "high"), ("low", "low")]
    assert result.exit_code == 0 and reason in result.output and "refused: 1 of low" in result.output


@pytest.mark.parametrize(
    "between",
    [0.1 * NOISE[: RATE // 14], 0.002 * NOISE[: RATE // 3], np.zeros(20 * RATE, np.float32)],
    ids=["a click", "a breath", "a long pause"],
)
def test_what_is_no_attempt_at_a_word_takes_no_turn(tmp_path, between):
    result = record_file(tmp_path, tone("low"), between, tone("high"), tone("low"), tone("high"))
    assert kept(tmp_path) == [("high", "high")] * 2 + [("low", "low")] * 2 and "Done." in result.output


def test_a_file_that_lacks_a_take_gives_no_wrong_labels(tmp_path):
    result = record_file(tmp_path, tone("high"), tone("low"), tone("high"))
    assert result.exit_code == 1 and "has 3 takes, and 4" in result.output and kept(tmp_path) == []


def test_a_label_with_no_good_take_is_an_error(tmp_path):
    result = record_file(tmp_path, *[tone("low", level=0.004), tone("high")] * 2)
    assert result.exit_code == 1 and "Every take of 'low'" in result.output


def test_at_a_microphone_a_bad_take_is_asked_for_again_and_earlier_ones_are_kept(tmp_path, monkeypatch):
    talk = {12.2 + n / 2: "mid" for n in range(6)}
    samples = scene(16, {3: "low", 7: "high", 9: "low", 11: "high"} | talk, hiss=1e-4)
    samples[5 * RATE :][: 2 * RATE // 5] += np.clip(tone("high", level=2), -0.999, 0.999)
    samples[int(8.1 * RATE) :][: RATE // 5] += tone("low", 0.2, level=0.004)
    monkeypatch.setattr(
        inputs, "open_microphone", lambda *_: nullcontext(Source("mic", RATE, iter([Block(samples)])))
    )
    options = "lights on", "../off", "--speaker", "Jo_B", "--takes", 2, "--room-seconds", 2, "--talk-seconds"
    result = record(tmp_path, *options, 3)
    assert result.exit_code == 0 and "clipped" in result.output and "too quiet" in result.output
    assert kept(tmp_path, "[!_]*") == [("%2E.%2Foff", "high")] * 2 + [("lights on", "low")] * 2
    assert [file.name for file in tmp_path.glob("takes/_*/*")] == ["Jo-B_nohash_0.wav"] * 2
    assert all(0.25 < np.abs(read_audio(file, RATE)).max() < 0.35 for file in tmp_path.glob("takes/[!_]*/*"))
    assert "ended before all was recorded" in record(tmp_path, *options, 60).output
    assert len(list(tmp_path.glob("takes/*/*"))) == 11
