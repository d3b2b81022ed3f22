import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from ehtnn import DataError
from ehtnn.corpora import load_clips, read_corpus
from helpers import RATE, scene, write_tones


def test_regions_are_cut_out_and_unusable_clips_are_listed(tmp_path):
    soundfile.write(tmp_path / "a.wav", samples := scene(4, {1: "low"}), RATE, "FLOAT")
    (tmp_path / "t.csv").write_text(
        "path,label,start,end\na.wav,on,1,2.5\na.wav,on,9,10\na.wav,on,0.5,4.5\ngone.wav,on,,\n"
    )
    ((_, cut),), notes, skipped = load_clips(tmp_path, RATE)
    np.testing.assert_array_equal(cut, samples[RATE:40_000])
    assert notes == ["Unusable clips were skipped: 3."]
    for line, cause in zip(skipped, ["ends before", "cut out already", "No such file"], strict=True):
        assert cause in line


def test_a_label_with_no_usable_clip_is_an_error(tmp_path):
    (write_tones(tmp_path, 1, 0.4, ["on"]) / "off").mkdir()
    soundfile.write(tmp_path / "off/mute.wav", np.zeros(RATE), RATE)
    with pytest.raises(DataError, match=r"left for: off.*mute\.wav: it is inaudible"):
        load_clips(tmp_path, RATE)


def as_flac(source, target):
    soundfile.write(target.with_suffix(".flac"), soundfile.read(source, dtype="int16")[0], RATE)


def as_region(source, target):
    soundfile.write(target, np.pad(soundfile.read(source, dtype="int16")[0], RATE), RATE)
    target.with_suffix(".txt").write_text("1\t2\ton")


@pytest.mark.parametrize("copy", [shutil.copy, os.symlink, as_flac, as_region])
def test_a_copy_of_a_test_clip_is_not_trained_on_and_both_sides_say_so(tmp_path, copy):
    (write_tones(tmp_path / "train", 1, 0.4, ["on", "off"]).parent / "test/on").mkdir(parents=True)
    copy(tmp_path / "train/on/3.wav", tmp_path / "test/on/other.wav")
    clips, notes, _ = load_clips(tmp_path, RATE)
    assert len(clips) == 11 and tmp_path / "train/on/3.wav" not in [clip.file for clip, _ in clips]
    assert "also on the test list, and so were left out: 1" in notes[-1]
    assert "also on the test list: 1" in read_corpus(tmp_path).test_list().notes[-1]


def test_it_needs_only_the_runtime(tmp_path):
    heavy = ("ehtnn_trainer", "scipy", "sklearn", "tensorflow")
    script = f"import sys; sys.modules.update(dict.fromkeys({heavy})); import ehtnn.corpora as c; "
    script += "print(len(c.load_clips(sys.argv[1], 16000).clips))"
    data = write_tones(tmp_path, 1, 0.4, ["on"])
    assert subprocess.check_output([sys.executable, "-c", script, data]).strip() == b"6"
