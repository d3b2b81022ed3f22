import json
import shutil

import numpy as np
import soundfile
from click.testing import CliRunner

from ehtnn.cli.main import main
from helpers import RATE, tone, write_tones


def test_it_lists_each_kind_of_problem_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("EHTNN_CACHE", str(tmp_path / "cache"))
    sounds = {
        "a": tone("low", 0.5),
        "b": tone("mid", 1.5),
        "loud": np.sign(tone("high")),
        "mute": np.zeros(RATE),
    }
    for name, samples in sounds.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    shutil.copy(tmp_path / "a.wav", tmp_path / "copy.wav")
    rows = [
        "a,on,ann,train",
        "b,on,ann,test",
        "loud,off,bo,train",
        "copy,off,cy,test",
        "mute,up,bo,train",
        "gone,on,bo,train",
    ]
    (tmp_path / "t.csv").write_text(
        "\n".join(["path,label,speaker,split", *(x.replace(",", ".wav,", 1) for x in rows)])
    )
    before = sorted(tmp_path.rglob("*"))
    found = json.loads(CliRunner().invoke(main, ["check", f"{tmp_path}/t.csv", "--json"]).stdout)
    assert found["labels"]["on"] == {
        "clips": 2,
        "speakers": 1,
        "seconds": 2,
        "shortest": 0.5,
        "median": 1,
        "longest": 1.5,
    }
    assert (found["speakers"], found["splits"]) == (3, {"train": 2, "test": 2})
    named = {
        "unreadable": "gone.wav",
        "silent": "mute.wav",
        "clipped": "loud.wav",
        "duplicated": "copy.wav (off)",
    }
    for kind, name in named.items():
        (line,) = found["problems"][kind]
        assert name in line
    assert found["problems"]["on_both_sides_of_a_split"] == [
        "speaker ann: test and train",
        f"{tmp_path}/a.wav: test and train",
    ]
    text = CliRunner().invoke(main, ["check", f"{tmp_path}/t.csv"]).stdout
    assert "Clipped: 1" in text and "No usable clip is left for: up" in text
    assert "more than one label: 1" in text
    assert sorted(tmp_path.rglob("*")) == before


def test_it_lists_what_was_left_out_and_reads_label_files(tmp_path):
    (write_tones(tmp_path, 1, 0.4, ["on"]) / "on/memo.xyz").touch()
    soundfile.write(tmp_path / "long.wav", tone("mid", 4), RATE)
    (tmp_path / "long.txt").write_text("0.5\t1.5\toff\n2\t2.5\toff\n")
    found = json.loads(CliRunner().invoke(main, ["check", str(tmp_path), "--json"]).stdout)
    assert (found["labels"]["off"]["clips"], found["labels"]["off"]["seconds"]) == (2, 1.5)
    assert found["problems"]["left_out"] == [f"{tmp_path}/on/memo.xyz: not a known audio format"]


def test_it_says_what_would_stop_training_and_which_option_found_nothing(tmp_path):
    (write_tones(tmp_path, 1, 0.4, ["on", "off"]) / "up").mkdir()
    text = CliRunner().invoke(main, ["check", str(tmp_path), "--column", "word"]).stdout
    assert "up is empty, which stops training" in text and "No table has the column 'word'" in text
