"""Label columns, the later Common Voice layout, and the recipe's choice of clips."""

from collections import Counter
from pathlib import Path

import pytest

from ehtnn.corpora import Clip, Corpus, read_corpus
from ehtnn_trainer import DataError, Recipe, RecipeError, read_recipe
from ehtnn_trainer.data.selection import row_filter, select
from helpers import PROJECT

RECIPES = PROJECT / "recipes"
INTENTS = (
    "Id,path,speakerId,action,object,Self-reported fluency level ,First Language spoken,gender,ageRange\n"
    "0,data/audio/a.wav,S1,increase,volume,native,English,female,22-40\n"
    "1,data/audio/b.wav,S2,change language,none,basic,French,male,65+\n"
    "2,data/audio/c.wav,S2,Increase,,basic,French,male,65+\n"
)


@pytest.fixture
def intents(tmp_path):
    (tmp_path / "data/audio").mkdir(parents=True)
    (tmp_path / "data/development.csv").write_text(INTENTS)
    return tmp_path / "data/development.csv"


def test_the_intent_reports_table_is_recognised(intents, tmp_path):
    corpus = read_corpus(intents)
    assert corpus.columns == ("action", "object")
    assert [(clip.label, clip.parts, clip.group) for clip in corpus.clips] == [
        ("increase volume", ("increase", "volume"), "s1"),
        ("change language none", ("change language", "none"), "s2"),
        ("increase none", ("increase", "none"), "s2"),
    ]
    assert corpus.clips[0].file.resolve() == tmp_path.resolve() / "data/audio/a.wav"
    assert corpus.clips[0].metadata["self-reported fluency level"] == "native"
    assert "empty label cell" in corpus.notes[0]


def test_any_columns_can_be_named_and_a_wrong_name_lists_the_others(intents, tmp_path):
    assert [clip.label for clip in read_corpus(intents, ["Gender"]).clips] == ["female", "male", "male"]
    with pytest.raises(DataError, match=r"no column 'verb'.*action, object"):
        read_corpus(intents, ["verb", "object"])
    (tmp_path / "orders").mkdir()
    (tmp_path / "orders/orders.csv").write_text("path,drink,size\na.wav,tea,small\n")
    with pytest.raises(DataError, match="--column, from: drink, size"):
        read_corpus(tmp_path / "orders")


def test_only_reserved_labels_can_join_data_of_several_columns(intents, tmp_path):
    (tmp_path / "more.csv").write_text("path,label\nx.wav,_unknown_\n")
    assert read_corpus([intents, tmp_path / "more.csv"]).clips[-1].value(1) == "_unknown_"
    (tmp_path / "more.csv").write_text("path,label\nx.wav,stop\n")
    with pytest.raises(DataError, match="differs in its label columns"):
        read_corpus([intents, tmp_path / "more.csv"])


def test_rows_are_filtered_by_metadata(intents):
    clips = read_corpus(intents).clips

    def kept(**settings):
        return list(map(row_filter(clips, Recipe(**settings)), clips))

    assert kept(keep={"First language spoken": ["english"]}) == [True, False, False]
    assert kept(drop={"ageRange": ["22-40"]}) == [False, True, True]
    with pytest.raises(RecipeError, match="Did you mean 'agerange'"):
        kept(drop={"age range": ["65+"]})
    with pytest.raises(RecipeError, match="no row has"):
        kept(keep={"gender": ["f"]})


def write_release(folder, accent_column="accents"):
    rows = [
        ("ann", '"Never closed', "England English"),
        ("bo", "Two", "India and South Asia (India, Pakistan, Sri Lanka)"),
        ("cy", "Three", "United States English,England English"),
        ("cy", "Four", "Filipino|my own"),
        ("di", "Five", ""),
        ("ed", "Six", "a bit northern, maybe"),
        ("ann", "Seven", "England English"),
    ]
    lines = [f"{who}\t{n}.mp3\t{text}\tteens\t{accent}\n" for n, (who, text, accent) in enumerate(rows)]
    header = f"client_id\tpath\tsentence\tage\t{accent_column}\n"
    for name, chosen in {"validated": lines, "train": lines[1:2], "dev": [], "test": lines[:1]}.items():
        (folder / f"{name}.tsv").write_text(header + "".join(chosen))
    return folder


@pytest.mark.parametrize("column", ["accent", "accents"])
def test_a_later_common_voice_release(tmp_path, column):
    corpus = read_corpus(write_release(tmp_path, column))
    assert [
        (clip.file.relative_to(tmp_path).as_posix(), clip.group, clip.split) for clip in corpus.clips
    ] == [
        ("clips/0.mp3", "ann", "test"),
        ("clips/1.mp3", "bo", "train"),
        ("clips/5.mp3", "ed", "train"),
        ("clips/6.mp3", "ann", "test"),
    ]
    assert sorted(corpus.notes) == [
        "Rows that give several accents were left out: 2.",
        "Rows with no label were left out: 1.",
    ]


def test_the_thesis_recipe_selects_the_same_names_from_either_release(tmp_path):
    recipe = read_recipe(RECIPES / "thesis-data.toml")
    later = select(read_corpus(write_release(tmp_path)), recipe)
    assert [clip.label for clip in later.clips] == ["england", "indian", "england"]
    (tmp_path / "v1").mkdir()
    for name, accents in {"dev": ["wales"], "train": ["us", "", "southatlandtic"]}.items():
        rows = "".join(f"{n}.mp3,{accent}\n" for n, accent in enumerate(accents))
        (tmp_path / f"v1/cv-valid-{name}.csv").write_text(f"filename,accent\n{rows}")
    first = select(read_corpus(tmp_path / "v1"), recipe.overridden({"first_rows": 2}))
    assert [clip.label for clip in first.clips] == ["us", "southatlantic"]
    accents = read_recipe(RECIPES.parent / "models/ehtnn_models/accents/recipe.toml")
    assert select(read_corpus(tmp_path), accents).clips == later.clips
    assert read_recipe(RECIPES / "thesis.toml").nodes == "thesis"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"first_rows": 7}, {"a": 6, "b": 1}),
        ({"max_clips_a_speaker": 2}, {"a": 3, "b": 2, "c": 2}),
        ({"min_clips": 3}, {"a": 6, "b": 4}),
        ({"min_speakers": 2}, {"a": 6, "c": 2}),
        ({"min_clips": 3, "max_clips_a_speaker": 2}, {"a": 3}),
        ({"label_map": {"B": "c", "a": ""}}, {"c": 6}),
    ],
)
def test_each_rule_of_a_selection(settings, expected):
    rows = ["a1"] * 5 + ["a2"] + ["b1"] * 4 + ["c1", "c2"]
    corpus = Corpus([Clip(Path(f"{n}.wav"), label, speaker) for n, (label, speaker) in enumerate(rows)])
    assert Counter(clip.label for clip in select(corpus, Recipe(**settings)).clips) == expected
