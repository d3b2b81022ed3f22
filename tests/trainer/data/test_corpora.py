import pytest

from ehtnn.corpora import read_corpus
from ehtnn_trainer import DataError, Recipe, RecipeError, read_recipe

CLEAN = "path,label,speaker\na/1.wav,café,ann\nb/2.wav,007,bo\n"


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def outline(source, root):
    return [(c.file.relative_to(root).as_posix(), c.label, c.group) for c in read_corpus(source).clips]


def test_a_folder_for_each_label(tmp_path):
    touch(tmp_path, "on/1.wav", "on/deep/2.MP3", "off/1.flac", "off/._1.flac", "loose.wav", "notes.csv")
    expected = [("off/1.flac", "off", None), ("on/1.wav", "on", None), ("on/deep/2.MP3", "on", None)]
    assert outline(tmp_path, tmp_path) == expected
    assert "left out: 2" in read_corpus(tmp_path).notes[0]


def test_speech_commands(tmp_path):
    names = ["_background_noise_/tap.wav", "_unknown_/cat_cc_nohash_0.wav", "no/bb_nohash_0.wav"]
    touch(tmp_path, *names, "yes/aa_nohash_1.wav")
    (tmp_path / "validation_list.txt").write_text("yes/aa_nohash_1.wav\r\n")
    (tmp_path / "testing_list.txt").write_text("no/bb_nohash_0.wav\n")
    assert [(clip.label, clip.group, clip.split) for clip in read_corpus(tmp_path).clips] == [
        ("_silence_", None, None),
        ("_unknown_", "cc", "train"),
        ("no", "bb", "test"),
        ("yes", "aa", "validation"),
    ]


@pytest.mark.parametrize("inner", ["", "cv-valid-dev/"])
def test_common_voice_v1(tmp_path, inner):
    touch(tmp_path, f"{inner}cv-valid-dev/s0.mp3")
    (tmp_path / "cv-valid-dev.csv").write_text(
        "filename,text,up_votes,down_votes,age,gender,accent,duration\n"
        'cv-valid-dev/s0.mp3,"well, yes",1,0,teens,male,us,\ncv-valid-dev/s1.mp3,no accent,1,0,,,,\n'
    )
    expected = [(f"{inner}cv-valid-dev/s0.mp3", "us", "us/teens/male")]
    assert outline(tmp_path, tmp_path) == outline(tmp_path / "cv-valid-dev.csv", tmp_path) == expected
    assert "stands in" in read_corpus(tmp_path).notes[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("007", "007\0\0"),
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("/", "\\"),
        CLEAN.replace(",", " , ").replace("path", "Path").replace("label", "LABEL").replace("ann", "Ann"),
        "My clips, 2027\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\nb/", "\npath,label,speaker\nb/").replace("é", "e\u0301"),
        'speaker,notes,label,path\nann,"two\nlines",café,a/1.wav\nbo,,"007",b/2.wav',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "clips.csv").write_bytes(text.encode())
    expected = [("a/1.wav", "café", "ann"), ("b/2.wav", "007", "bo")]
    assert outline(tmp_path / "clips.csv", tmp_path) == outline(tmp_path, tmp_path) == expected


def test_a_long_table_is_tidied_wherever_it_needs_it_and_lines_are_counted_right(tmp_path):
    rows = [f"{n}.wav,w{n % 3},note" for n in range(5_000)]
    rows[1_500], rows[2_600], rows[3_700] = "Path,Label,Note", ",,", '3700.wav,w1,"two\nlines"'
    rows[4_800] = "4800.wav,,"
    (tmp_path / "t.csv").write_text("\n".join(["path,label,note", *rows]))
    corpus = read_corpus(tmp_path / "t.csv")
    kept = [n for n in range(5_000) if n not in (1_500, 2_600, 4_800)]
    assert [(clip.file.name, clip.label) for clip in corpus.clips] == [
        (f"{n}.wav", f"w{n % 3}") for n in kept
    ]
    assert corpus.notes == ["Rows with no path or no label were left out: 1. The first is on line 4803."]


def test_common_voices_archive_is_not_read_as_a_label_for_each_language(tmp_path):
    touch(tmp_path, "en/validated.tsv", "en/clips/1.mp3")
    with pytest.raises(DataError, match="one language's folder"):
        read_corpus(tmp_path)


def test_labels_stay_text_and_spellings_merge(tmp_path):
    labels = ["None", "NA", "<b>", "=1+1", "../x", "yes", "yes", "Yes"]
    (tmp_path / "t.csv").write_text("path,label\n" + "".join(f"x.wav,{label}\n" for label in labels))
    corpus = read_corpus(tmp_path / "t.csv")
    assert [clip.label for clip in corpus.clips] == [*labels[:-1], "yes"]
    assert corpus.notes == ["The label 'Yes' was read as 'yes'."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,word\na.wav,yes\n", "columns path and label"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (b"path,label\n", "no labelled clips"),
        (b"path,label\na.wav,yes,please\n", "line 2.*more cells"),
        (b'path,label\na.wav,"yes\nb.wav,no\n', "not closed"),
        (b'path,label,note\na.wav,yes,"soft\nb.wav,no,\n', "not closed"),
        (b"path,label,Label\na.wav,yes,no\n", "two columns"),
        (b"path,label,start,end\na.wav,yes,2,1\n", "line 2.*seconds"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_corpus(tmp_path / "t.csv")


def test_unclear_folders_are_refused_with_the_cause(tmp_path):
    for message, prepare in {
        "no labelled audio": lambda: None,
        "splits, not labels": lambda: touch(tmp_path, "train/1.wav", "test/1.wav"),
        "several tables": lambda: [
            (tmp_path / name).write_text(CLEAN, "utf-8") for name in ("a.csv", "b.csv")
        ],
    }.items():
        prepare()
        with pytest.raises(DataError, match=message):
            read_corpus(tmp_path)


def test_a_recipe_file(tmp_path):
    (tmp_path / "r.toml").write_bytes(b'\xef\xbb\xbftree = "flat"\r\nalpha = 2\r\n[label_mix]\r\nyes = 3\r\n')
    assert read_recipe(tmp_path / "r.toml") == Recipe(tree="flat", alpha=2, label_mix={"yes": 3})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stpes = 5", "Did you mean 'steps'"),
        ("steps = 0.5", "whole number"),
        ("alpha = nan", "alpha is nan"),
        ('tree = "oak"', "extensive, binary, head-and-tail, flat"),
        ('tree = "Binery"', "Did you mean 'binary'"),
        ('mode = "event"', "Did you mean 'events'"),
        ('labels = "yes"', "list of text"),
        ("label_mix = { yes = 0 }", "above zero"),
        ("steps: 5", "not TOML"),
    ],
)
def test_a_bad_recipe_is_refused_with_the_cure(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(RecipeError, match=f"r.toml.*{message}"):
        read_recipe(tmp_path / "r.toml")


def sides(source, *arguments):
    return [
        (clip.file.name, clip.label, clip.group, clip.split) for clip in read_corpus(source, *arguments).clips
    ]


def test_a_folder_for_each_split(tmp_path):
    touch(tmp_path, "Train/yes/1.wav", "val/yes/ann_nohash_2.wav", "test/no/3.wav")
    assert sides(tmp_path) == [
        ("1.wav", "yes", None, "train"),
        ("3.wav", "no", None, "test"),
        ("ann_nohash_2.wav", "yes", "ann", "validation"),
    ]


@pytest.mark.parametrize("given", ["", "data"])
def test_fluent_speech_commands(tmp_path, given):
    (tmp_path / "data").mkdir()
    for name in ("train", "valid", "test"):
        touch(tmp_path, f"wavs/speakers/{name}/a.wav")
        (tmp_path / f"data/{name}_data.csv").write_text(
            f",path,speakerId,transcription,action,object,location\n0,wavs/speakers/{name}/a.wav,{name},Go,up,heat,none\n"
        )
    (tmp_path / "data/speaker_demographics.csv").write_text("speakerId,gender\ntrain,female\n")
    corpus = read_corpus(tmp_path / given)
    assert corpus.columns == ("action", "object", "location") and all(x.file.exists() for x in corpus.clips)
    assert {(x.group, x.split) for x in corpus.clips} == {
        ("train",) * 2,
        ("valid", "validation"),
        ("test",) * 2,
    }


def test_any_table_with_its_columns_named_and_its_own_split(tmp_path):
    (table := tmp_path / "t.csv").write_text(
        "File;Word;Who;path;Split\na.wav;on;ann;x;Train\nb.wav;off;bo;y;test\n"
    )
    renamed = Recipe(path_column="file", speaker_column="WHO").renamed_columns
    assert sides(table, ["word"], renamed) == [
        ("a.wav", "on", "ann", "train"),
        ("b.wav", "off", "bo", "test"),
    ]
    with pytest.raises(DataError, match="Did you mean 'who'"):
        read_corpus(table, ["word"], {"whom": "speaker"})
