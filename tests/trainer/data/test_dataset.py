import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ehtnn.corpora import Clip, clip_audio
from ehtnn_trainer import DataError, Recipe, RecipeError
from ehtnn_trainer.data import decoding
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.data.splits import split_recordings
from ehtnn_trainer.runs import preparing
from helpers import RATE, scene


def write(root, name, samples):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(root / name, samples, RATE)


def write_tones(root, seconds=1, length=0.4):
    for label in ("low", "high"):
        for take in range(4):
            samples = scene(seconds, {0.1 + take / 10: label}, length=length)
            write(root, f"{label}/s{take}_nohash_0.wav", samples)
    return root


def prepare(data, **settings):
    return preparing.prepare(Sources.of(data), Recipe(family="cnn", from_scratch=True, **settings)).dataset


def recordings(*rows):
    """From (label, speaker) or (label, speaker, digest)."""
    return [
        Recording(Clip(Path(f"{n}.wav"), label, speaker), Path(), RATE, 1, 1, same[0] if same else b"%d" % n)
        for n, (label, speaker, *same) in enumerate(rows)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_speakers_stay_on_one_side_and_rare_labels_reach_both(seed):
    random = np.random.default_rng(seed)
    counts = {"a": 900, "b": 100, "c": 12}
    rows = [(label, f"s{random.integers(150)}") for label, count in counts.items() for _ in range(count)]
    split = split_recordings(recordings(*rows), 0.1, seed)
    assert not {item.clip.group for item in split.training} & {item.clip.group for item in split.held_out}
    held = Counter(item.label for item in split.held_out)
    assert all(0.07 <= held[label] / count <= 0.17 for label, count in counts.items())
    assert split.by_speaker and split.notes == []


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_a_recording_stay_together(seed):
    rows = [(label, None, f"{label}{n // 2}".encode()) for label in "ab" for n in range(20)]
    split = split_recordings(recordings(*rows), 0.3, seed)
    assert split.held_out
    assert not {item.digest for item in split.training} & {item.digest for item in split.held_out}
    assert "name no speaker" in split.notes[0]


def test_one_speaker_trains_with_an_honest_note():
    split = split_recordings(recordings(*[("a", "me"), ("b", "me")] * 10), 0.1, 0)
    assert (len(split.held_out), split.by_speaker) == (2, False)
    assert "same voices" in split.notes[0]


def test_of_two_unequal_speakers_the_smaller_is_held_out():
    rows = [("a", "me"), ("b", "me")] * 10 + [("a", "you"), ("b", "you")] * 7
    assert {item.clip.group for item in split_recordings(recordings(*rows), 0.1, 0).held_out} == {"you"}


def test_a_label_of_one_speaker_is_trained_and_not_scored():
    split = split_recordings(
        recordings(*[("a", f"s{n}") for n in range(9)], ("b", "s0"), ("b", "s0")), 0.1, 0
    )
    assert sum(item.label == "b" for item in split.training) == 2
    assert split.notes[0].endswith("scored: b.")


@pytest.mark.parametrize(
    ("seconds", "length", "kind", "window"),
    [(1, 0.4, "events", 1), (13, 0.3, "events", 1), (4, 1.8, "events", 2), (7, 5, "utterances", 3)],
)
def test_the_window_fits_the_speech_and_not_the_file(tmp_path, seconds, length, kind, window):
    mode = prepare(write_tones(tmp_path, seconds, length)).mode
    assert (mode.kind, mode.window_seconds) == (kind, window)


def test_files_are_decoded_once_and_again_when_they_change(tmp_path, tmp_path_factory, monkeypatch):
    decoded, read = [], clip_audio.read_chunks
    monkeypatch.setenv("EHTNN_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(
        clip_audio, "read_chunks", lambda file, *a, **k: decoded.append(file) or read(file, *a, **k)
    )
    before = set(write_tones(tmp_path).rglob("*"))
    prepare(tmp_path)
    prepare(tmp_path)
    assert len(decoded) == 8
    write(tmp_path, "low/s0_nohash_0.wav", scene(1, {0.5: "mid"}))
    prepare(tmp_path)
    assert decoded[8:] == [tmp_path / "low/s0_nohash_0.wav"]
    assert set(tmp_path.rglob("*")) == before


def test_bad_clips_are_listed_and_an_emptied_label_is_an_error(tmp_path):
    write(write_tones(tmp_path), "low/silent.wav", np.zeros(RATE))
    (tmp_path / "low/empty.wav").touch()
    (tmp_path / "low/cut.wav").write_bytes((tmp_path / "low/s0_nohash_0.wav").read_bytes()[:20_000])
    (tmp_path / "low/gone.wav").symlink_to("nowhere")
    os.mkfifo(tmp_path / "low/pipe.wav")
    dataset = prepare(tmp_path)
    names = [Path(line.split(":")[0]).stem for line in dataset.skipped]
    assert names == ["cut", "empty", "gone", "pipe", "silent"]
    write(tmp_path, "mid/silent.wav", np.zeros(RATE))
    with pytest.raises(DataError, match="left for: mid"):
        prepare(tmp_path)


def test_an_empty_folder_is_an_error_and_one_of_other_files_is_mentioned(tmp_path, caplog):
    (write_tones(tmp_path) / "mid").mkdir()
    with pytest.raises(DataError, match="mid is empty"):
        prepare(tmp_path)
    (tmp_path / "mid/notes.txt").touch()
    assert list(prepare(tmp_path).counts["label"]) == ["high", "low"]
    assert "mid: a folder with no audio" in caplog.text


def test_one_label_is_an_error(tmp_path):
    shutil.rmtree(write_tones(tmp_path) / "low")
    with pytest.raises(DataError, match="two or more labels"):
        prepare(tmp_path)


def test_a_recipe_turns_other_labels_into_unknown_and_noise_is_cut_up(tmp_path):
    write(write_tones(tmp_path), "_background_noise_/hiss.wav", scene(10, {}))
    assert prepare(tmp_path, labels=["low"]).counts["label"] == {"_silence_": 9, "_unknown_": 3, "low": 3}
    with pytest.raises(RecipeError, match="Did you mean 'low'"):
        prepare(tmp_path, labels=["loww"])


def test_long_talk_is_many_examples_but_one_word_in_a_long_file_is_one(tmp_path):
    write(write_tones(tmp_path), "_unknown_/talk.wav", scene(11, dict.fromkeys(range(1, 11), "mid")))
    write(tmp_path, "_unknown_/word.wav", scene(10, {5: "mid"}))
    split = prepare(tmp_path).split
    assert sum(item.label == "_unknown_" for item in split.training + split.held_out) == 11


def test_a_corpus_keeps_its_own_lists(tmp_path):
    for name, speaker in {"validation_list.txt": "s1", "testing_list.txt": "s2"}.items():
        (tmp_path / name).write_text(f"low/{speaker}_nohash_0.wav\nhigh/{speaker}_nohash_0.wav\n")
    split = prepare(write_tones(tmp_path)).split
    assert {item.clip.group for item in split.held_out} == {"s1"}
    assert {item.clip.group for item in split.training} == {"s0", "s3"}


def test_a_speaker_or_recording_on_both_sides_of_its_own_split_is_reported(tmp_path):
    (tmp_path / "validation_list.txt").write_text("low/s1_nohash_0.wav\nlow/s9_nohash_0.wav\n")
    (tmp_path / "testing_list.txt").write_text("low\\s2_nohash_0.wav\n")
    shutil.copy(write_tones(tmp_path) / "low/s0_nohash_0.wav", tmp_path / "low/s9_nohash_0.wav")
    notes = "\n".join(prepare(tmp_path).notes)
    assert "Recordings that are in both" in notes and "Speakers who are in both" in notes
    assert "Speakers on its test list who have other clips too" in notes


def test_hours_of_background_are_decoded_in_parts_but_a_labelled_clip_has_a_limit(tmp_path, monkeypatch):
    for module in (decoding, clip_audio):
        monkeypatch.setattr(module, "LONGEST_CLIP_SECONDS", 5)
    write(tmp_path, "long.wav", samples := scene(12, {1: "low", 10: "high"}))
    parts, (refusal,) = decoding.decode([Clip(tmp_path / "long.wav", x) for x in ("_unknown_", "low")], RATE)
    assert [part.seconds for part in parts] == [4, 4, 4] and "Cut it up" in refusal
    np.testing.assert_allclose(np.concatenate([part.samples() for part in parts]), samples, atol=3e-4)


def test_a_label_file_names_spans_of_its_recording_and_an_emptied_folder_does_no_harm(tmp_path):
    write(tmp_path, "long.wav", scene(4, {0.2: "low", 2.2: "high"}))
    (tmp_path / "long.txt").write_text("0\t1.5\tlow\n2\t3\thigh\n")
    (tmp_path / "low").mkdir()
    assert [len(item.samples()) for item in prepare(tmp_path).split.training] == [24_000, 16_000]


def test_a_table_can_name_spans_of_one_file(tmp_path):
    write(tmp_path, "long.wav", scene(4, {0.2: "low", 2.2: "high"}))
    (tmp_path / "t.csv").write_text("path;label;start;end\nlong.wav;low;0;1,5\nlong.wav;high;2;3\n")
    assert [len(item.samples()) for item in prepare(tmp_path).split.training] == [24_000, 16_000]


def test_new_clips_of_no_named_speaker_do_not_pass_for_held_out_speakers():
    old = recordings(*[("a", "me"), ("b", "me")] * 10)
    first = split_recordings(old, 0.1, 0)
    sides = {item.digest: item in first.held_out for item in old}
    new = recordings(*[("a", "me"), ("b", "me")] * 10, *[("c", None)] * 10)
    split = split_recordings(new, 0.1, 0, earlier=sides)
    assert not split.by_speaker and split.held_out[:2] == first.held_out
    assert [item.label for item in split.held_out[2:]] == ["c"]
