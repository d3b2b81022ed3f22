import json
from pathlib import Path

import numpy as np
import pytest

import ehtnn
from ehtnn.audio.files import read_audio
from ehtnn.errors import UsageError
from helpers import run_cli

SPEECH, RATE, WAKE = Path(__file__).parents[3] / "speech", 16_000, "hey kitchen"
TEMPLATES = """
intents:
  Water:
    data:
      - sentences: ["remember to water the {plants} on {day}"]
        slots: {litres: 2}
lists:
  plants: {values: [{in: flowers, out: bed.flowers}, tomatoes, lawn]}
  day: {values: [monday, thursday, sunday]}
skip_words: [please]
"""
SLOTS = {"litres": "2", "plants": "bed.flowers", "day": "thursday"}
TEXT = "please remember to water the flowers on thursday"


def audio(*parts):
    """Files of the tests' speech, and seconds of pause, in faint hiss."""
    samples = np.concatenate(
        [
            read_audio(SPEECH / f"{x}.opus", RATE) if isinstance(x, str) else np.zeros(int(x * RATE))
            for x in parts
        ]
    )
    return (samples + np.random.default_rng(0).normal(0, 5e-4, len(samples))).astype(np.float32)


COMMAND, OTHER, WAKING = "sentences/m2", "sentences/m1", f"phrases/{WAKE}/m1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentences")
    (folder / "garden.yaml").write_text(TEMPLATES)
    ehtnn.create(sentences=folder / "garden.yaml", output=folder / "alone")
    ehtnn.create(WAKE, folder / "woken", model=folder / "alone")
    return folder


def events(model, samples, size=RATE, **options):
    stream = model.stream(**options)
    return [x for at in range(0, len(samples), size) for x in stream.feed(samples[at : at + size])]


@pytest.mark.parametrize("name", ["alone", "woken"])
def test_a_clip_gets_the_intent_slots_and_text_or_is_unknown(folder, name):
    model = ehtnn.load(folder / name)
    answer = model.classify(audio(COMMAND), sample_rate=RATE)
    assert (answer.label, answer.columns, answer.text) == ("Water", SLOTS, TEXT)
    assert model.classify(audio(OTHER), sample_rate=RATE).label == "_unknown_"


def test_a_clip_may_start_with_the_wake_word(folder):
    model = ehtnn.load(folder / "woken")
    assert model.classify(audio(WAKING, COMMAND), sample_rate=RATE).columns == SLOTS
    assert model.classify(audio(WAKING), sample_rate=RATE).label == WAKE


def test_with_no_wake_word_sentences_are_found_in_any_chunks(folder):
    model, samples = ehtnn.load(folder / "alone"), audio(1, OTHER, 3, COMMAND, 0.6)
    (event,) = found = events(model, samples)
    assert (event.label, event.columns, event.text) == ("Water", SLOTS, TEXT)
    assert event.start == pytest.approx(len(audio(1, OTHER, 3)) / RATE, abs=0.3)
    assert events(model, samples, 333) == found


@pytest.mark.parametrize("gap", [0, 2.5])
def test_with_a_wake_word_sentences_count_only_after_it(folder, gap):
    model, samples = ehtnn.load(folder / "woken"), audio(COMMAND, 1, WAKING, gap, COMMAND, 6, COMMAND, 1)
    assert [event.label for event in events(model, samples)] == [WAKE, "Water"]
    assert [event.label for event in events(model, samples, labels=[WAKE])] == [WAKE]
    assert [event.label for event in events(model, audio(COMMAND, 1), labels=["Water"])] == ["Water"]


def test_other_speech_after_the_wake_word_can_be_reported(folder):
    samples = audio(WAKING, 0.5, OTHER, 1, WAKING, 0.5, COMMAND, 1)
    found = events(ehtnn.load(folder / "woken"), samples, report_unknown=True)
    assert [event.label for event in found if event.label != WAKE] == ["_unknown_", "Water"]


def test_the_command_adds_intents_and_names_guesses_and_wildcards(folder, tmp_path):
    (path := tmp_path / "more.yaml").write_text(
        "intents: {Late: {data: [{sentences: ['the morning train was late again because of the {why}', "
        "'zigbee {any}', 'zigbee']}]}}\nlists: {why: {values: [snow, rain]}, any: {wildcard: true}}"
    )
    arguments = [
        "create",
        "--sentences",
        path,
        "--model",
        folder / "alone",
        "--pause",
        1,
        "-o",
        tmp_path / "new",
    ]
    result = run_cli(*arguments)
    assert "Intents: Late, Water" in result.stdout
    assert "{any}" in result.stderr and "zigbee=Z IH G B IY" in result.stderr
    model = ehtnn.load(tmp_path / "new")
    assert not events(model, audio(OTHER, 0.5))
    assert [x.columns for x in events(model, audio(OTHER, 1.5, COMMAND, 1.5))] == [{"why": "snow"}, SLOTS]


def test_an_intent_cannot_share_a_phrases_name(folder, tmp_path):
    with pytest.raises(UsageError, match="'Water' has another label's name"):
        ehtnn.create("water", tmp_path / "new", sentences=folder / "garden.yaml")


def test_an_intent_can_be_renamed_in_the_manifest(folder, tmp_path):
    ehtnn.create(model=folder / "alone", output=tmp_path / "new")
    path = tmp_path / "new" / "manifest.json"
    path.write_text(path.read_text().replace(json.dumps("Water"), json.dumps("Flood")))
    assert ehtnn.load(tmp_path / "new").classify(audio(COMMAND), sample_rate=RATE).label == "Flood"
