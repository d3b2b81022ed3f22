"""The limits on labelled data, in a process with a cap on its memory, its CPU time and its files' size."""

import json
import struct

import pytest
import soundfile

from helpers import RATE, one_error, run_capped, tone, write_tones


@pytest.fixture
def data(tmp_path):
    """The only clip of "yes" lasts five hours. Its file is sparse."""
    (write_tones(tmp_path / "data", 1, 0.4, ["no"]) / "yes").mkdir()
    soundfile.write(path := tmp_path / "data/yes/long.wav", tone("low"), RATE)
    size = 5 * 3_600 * RATE * 2
    with path.open("r+b") as file:
        for at, value in {4: size + 36, 40: size}.items():
            file.seek(at)
            file.write(struct.pack("<I", value))
        file.truncate(44 + size)
    return tmp_path / "data"


def test_check_and_evaluate_stop_decoding_a_clip_at_the_limit(data):
    found = json.loads(run_capped("check", data, "--json", megabytes=600, cpu_seconds=5).stdout)
    assert "up to 20 minutes" in found["problems"]["unreadable"][0]
    assert "up to 20 minutes" in run_capped("evaluate", data, megabytes=600, cpu_seconds=5).stderr


def test_train_does_not_fill_the_cache_with_a_clip_past_the_limit(data, tmp_path):
    result = run_capped("train", data, "-o", tmp_path / "run", cpu_seconds=20, file_bytes=50 << 20)
    assert result.returncode == 1 and "up to 20 minutes" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("count", [17, 2_000])
def test_too_many_label_columns(tmp_path, count):
    names = [f"c{n}" for n in range(count)]
    (tmp_path / "t.csv").write_text(f"path,{','.join(names)}\n" + f"a.wav{',x' * count}\n" * 100)
    arguments = ["check", tmp_path / "t.csv", *(f"--column={name}" for name in names)]
    assert "1 to 16" in one_error(run_capped(*arguments, megabytes=600, cpu_seconds=5))
