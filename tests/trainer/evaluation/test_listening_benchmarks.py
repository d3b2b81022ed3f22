"""The parts of the listening benchmarks that a published figure rests on."""

import numpy as np
import pytest
import soundfile

from benchmarks.listening import audio, wake_word
from helpers import RATE, scene

SECOND = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE).astype(np.float32)


def test_pitch_and_tempo_change_one_thing_each():
    def seconds_and_hertz(samples):
        return len(samples) / RATE, np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)

    assert seconds_and_hertz(audio.with_pitch(SECOND, 5)) == pytest.approx((1, 587), rel=0.01)
    assert seconds_and_hertz(audio.with_tempo(SECOND, 0.7)) == pytest.approx((1 / 0.7, 440), rel=0.01)
    assert seconds_and_hertz(audio.with_tempo(SECOND, 1.4)) == pytest.approx((1 / 1.4, 440), rel=0.01)


def test_the_split_is_disjoint_and_fewer_clips_are_the_same_audio(tmp_path):
    (tmp_path / "clips/word").mkdir(parents=True)
    for number in range(40):
        soundfile.write(tmp_path / f"clips/word/{number}.wav", scene(1, {number / 100: "mid"}), RATE)
    enrolled, scored = audio.split(tmp_path / "clips", 100)
    assert (len(enrolled["word"]), len({*enrolled["word"], *scored["word"]})) == (15, 40)
    mixed = audio.Audio(audio.Background([], [], [], []), tmp_path / "cache")
    two, three = (
        list(mixed.phrases(audio.split(tmp_path / "clips", n)[1], audio.SIX_SCENES[2:3])) for n in (2, 3)
    )
    assert [item.pcm.tobytes() for item in two] == [item.pcm.tobytes() for item in three[:2]]


def test_validation_has_only_held_out_speakers_and_no_phrase(tmp_path):
    for folder in ("sounds", "noise/household", "noise/music"):
        (tmp_path / folder).mkdir(parents=True)
    for speaker in (84, 85):
        (chapter := tmp_path / f"librispeech/dev-clean/{speaker}/1").mkdir(parents=True)
        lines = f"{speaker}-1-0 GOOD MORNING TO YOU\n{speaker}-1-1 GOOD MORNINGS ARE RARE\n"
        (chapter / f"{speaker}-1.trans.txt").write_text(lines)
    background = audio.Background.for_validation(tmp_path, ["good morning"])
    assert [file.name for file in (*background.negatives, *background.speech)] == ["84-1-1.flac"] * 2


def test_a_peer_is_scored_near_the_phrase_and_once_for_each_burst(tmp_path, monkeypatch):
    engine = (lambda: lambda chunk: np.frombuffer(chunk, "<i2").max() / 100, 0.5)
    monkeypatch.setitem(wake_word.WAKE_WORD_ENGINES, "peer", engine)

    def peaks(scores):
        pcm = np.zeros(20 * RATE, np.int16)
        pcm[[RATE * second for second in scores]] = list(scores.values())
        return pcm

    phrases = [audio.Mixed("alone", "alexa", peaks(scores), 3.0, 4.0) for scores in ({1: 90}, {4: 70})]
    curve = wake_word.peer_curve("peer", phrases, [peaks({2: 60, 3: 60, 10: 80})], tmp_path)
    assert [(item.misses, item.false_accepts) for item in (curve[0], *curve[-2:])] == [
        (0.5, 2),
        (0.5, 1),
        (1, 0),
    ]
