"""Labels of several columns, from a table to the runtime."""

from itertools import product

import numpy as np
import pytest
import soundfile

import ehtnn
from ehtnn.inference.vad import cut_at_pauses
from ehtnn_trainer import Recipe, RecipeError, evaluate, train
from ehtnn_trainer.data import synthetic
from helpers import RATE, json_lines, run_cli, scene

PAIRS = list(product(["eye", "you"], ["way", "ear"]))


def two_words(pair, number, gap=0.35):
    random, voice = np.random.default_rng(number), synthetic.Voice.numbered(number)
    first, second = (synthetic.say(word, voice, random) for word in pair)
    words = np.concatenate(
        [first, np.zeros(round(gap * RATE)), second * np.abs(first).max() / np.abs(second).max()]
    )
    return np.pad(words, RATE // 3) + synthetic.noise(len(words) + RATE // 3 * 2, 0.002, random)


def write_table(folder, name, pairs, voices):
    rows = ["path;Verb;Noun;speaker"]
    for pair, number in product(pairs, voices):
        soundfile.write(
            folder / f"{name}{len(rows)}.wav", two_words(pair, number, 0.1 + number % 7 / 20), RATE
        )
        rows.append(f"{name}{len(rows)}.wav;{pair[0]};{pair[1]};v{number}")
    (folder / f"{name}.csv").write_text("\n".join(rows))
    return folder / f"{name}.csv"


@pytest.mark.parametrize("starts", [[0.2, 0.7], [0.5, 1.6], [0.1, 0.65, 1.5]])
def test_a_clip_is_cut_in_its_pauses(starts):
    spans = cut_at_pauses(scene(2.5, dict.fromkeys(starts, "mid")), RATE, len(starts))
    for start, (first, last) in zip(starts, spans, strict=True):
        assert first <= (start + 0.02) * RATE and last >= (start + 0.38) * RATE


@pytest.mark.parametrize("samples", [np.zeros(RATE), scene(1, {0.3: "mid"}), scene(0.05, {})])
def test_a_clip_with_no_pause_still_gives_its_parts(samples):
    spans = cut_at_pauses(samples.astype(np.float32), RATE, 3)
    assert len(spans) == 3 and all(0 <= first < last <= len(samples) for first, last in spans)


@pytest.mark.parametrize(("mode", "pairs"), [("separate", PAIRS), ("cut", PAIRS[:3])])
def test_the_runtime_gives_each_column_and_cutting_learns_a_new_pair(tmp_path, mode, pairs):
    recipe = Recipe(
        columns=["Verb", "Noun"],
        column_mode=mode,
        from_scratch=True,
        steps=250,
        batch_size=24,
        width=0.5,
        refit=False,
    )
    result = train(write_table(tmp_path, "train", pairs, range(25)), tmp_path / "run", recipe)
    model = ehtnn.load(result.bundle)
    assert list(model.manifest.stages) == ["trunk", "c0n0", "c1n0"]
    scored = evaluate(model, write_table(tmp_path, "test", PAIRS[3:], range(100, 115)))
    assert scored.scores.accuracy >= 0.8 and list(scored.columns) == ["Verb", "Noun"]
    soundfile.write(
        tmp_path / "said.wav", np.pad(two_words(("you", "way"), 200), RATE, "wrap")[RATE:-RATE], RATE
    )
    for command in (["classify"], ["listen", "--input"]):
        (heard,) = json_lines(run_cli(*command, tmp_path / "said.wav", "--model", result.bundle, "--json"))
        assert (heard["label"], heard["columns"]) == ("you way", {"Verb": "you", "Noun": "way"})


@pytest.mark.usefixtures("tiny_cnn", "tflite_only")
def test_joined_columns_are_one_label_and_a_new_pair_is_a_mistake(tmp_path):
    table = write_table(tmp_path, "train", PAIRS[:3], range(6))
    with pytest.raises(RecipeError, match="two or more label columns"):
        train(table, tmp_path / "run", Recipe(columns=["verb"], column_mode="cut"))
    result = train(
        table,
        tmp_path / "run",
        Recipe(
            columns=["verb", "noun"],
            column_mode="joined",
            from_scratch=True,
            steps=2,
            width=0.25,
            refit=False,
        ),
    )
    model = ehtnn.load(result.bundle)
    assert model.labels == ("eye ear", "eye way", "you way")
    assert evaluate(model, write_table(tmp_path, "test", PAIRS[3:], range(3))).scores.accuracy == 0
