"""Layouts are told from names and tables alone, so the audio files here are empty."""

import json
import os
import unicodedata

import pytest

from ehtnn import DataError
from ehtnn.corpora import read_corpus


def make(root, *names, **texts):
    """In the keywords, a double underscore stands for a slash, and the last single one for a dot."""
    texts = {".".join(name.replace("__", "/").rsplit("_", 1)): text for name, text in texts.items()}
    for name, text in (dict.fromkeys(names, "") | texts).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def outline(corpus, *fields):
    assert all(clip.file.is_file() for clip in corpus.clips)
    return sorted((clip.file.stem, clip.label, *(getattr(clip, x) for x in fields)) for clip in corpus.clips)


def left_out(corpus, root):
    return sorted(os.path.relpath(path, root) for path in corpus.left_out)


def test_every_file_is_a_clip_or_is_counted(tmp_path):
    audio = [f"yes/a.{suffix}" for suffix in ("wav", "mp4", "3GP", "mov", "mka", "amr")]
    rest = [".git/x", "docs/a.pdf", "loose.wav", "yes/.b.wav", "yes/c.xyz", "yes/memo"]
    corpus = read_corpus(make(tmp_path, *audio, *rest, "yes/.DS_Store", "yes/._a.wav"))
    assert len(corpus.clips) == 6
    assert left_out(corpus, tmp_path) == [".git", "docs", *rest[1:]]
    assert "left out: 7" in corpus.notes[0] and ".xyz" in corpus.notes[0] and "memo" not in corpus.notes[0]


@pytest.mark.parametrize("name", ["old.csv", "data/old.tsv", "metadata.csv"])
def test_a_table_that_omits_labelled_folders_does_not_replace_them(tmp_path, name):
    table = make(tmp_path, "yes/0.wav", "yes/1.wav", "no/0.wav", name) / name
    table.write_text(f"{'file_name' if 'meta' in name else 'path'},label\nyes/0.wav,yes\nno/0.wav,no\n")
    with pytest.raises(DataError, match=rf"{name} lists 2 clips.*hold 3.*give its own path.*move the table"):
        read_corpus(tmp_path)
    assert len(read_corpus(table).clips) == len(read_corpus(tmp_path, besides=[tmp_path / "yes/1.wav"]).clips)


def test_audio_that_a_table_omits_is_counted_where_there_is_no_other_reading(tmp_path):
    make(
        tmp_path, "clips/a.wav", "clips/b.wav", "ann/c.wav", t_csv="path,label\nclips/a.wav,on\nann/c.wav,\n"
    )
    assert left_out(read_corpus(tmp_path), tmp_path) == ["ann/c.wav", "clips/b.wav"]


def test_a_table_that_contradicts_the_folders_is_followed_with_a_note(tmp_path):
    corpus = read_corpus(
        make(tmp_path, "on/a.wav", "on/b.wav", t_csv="path,label\non/a.wav,on\non/b.wav,off")
    )
    assert outline(corpus) == [("a", "on"), ("b", "off")] and "another in the table: 1" in corpus.notes[0]


def test_mycroft_precise(tmp_path):
    make(tmp_path, "wake-word/a.wav", "not-wake-word/generated/b.wav", "test/wake-word/c.wav")
    assert outline(read_corpus(make(tmp_path, "test/not-wake-word/d.wav")), "split") == [
        ("a", "wake-word", "train"),
        ("b", "_unknown_", "train"),
        ("c", "wake-word", "test"),
        ("d", "_unknown_", "test"),
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["yes/a.wav", "Validation/yes/b.wav", "test_set/yes/c.wav"],
        ["train/yes/a.wav", "dev/yes/b.wav", "test/yes/c.wav", "notes/plan.md"],
        ["yes/train/a.wav", "yes/val/b.wav", "yes/test/c.wav"],
        ["unpacked/train/yes/a.wav", "unpacked/val/yes/b.wav", "unpacked/test/yes/c.wav"],
    ],
)
def test_splits_as_folders(tmp_path, names):
    expected = [("a", "yes", "train"), ("b", "yes", "validation"), ("c", "yes", "test")]
    assert outline(read_corpus(make(tmp_path, *names)), "split") == expected


def test_train_and_test_can_be_labels_and_the_note_says_how_to_choose(tmp_path):
    corpus = read_corpus(make(tmp_path, "car/a.wav", "train/ann/b.wav", "test/c.wav"))
    assert outline(corpus, "split") == [("a", "car", None), ("b", "train", None), ("c", "test", None)]
    assert "'test' was read as a label. To make it a split" in corpus.notes[0]


def test_a_test_set_without_answers_is_counted_and_other_audio_beside_splits_is_refused(tmp_path):
    assert left_out(read_corpus(make(tmp_path, "train/yes/a.wav", "test/b.wav")), tmp_path) == ["test/b.wav"]
    with pytest.raises(DataError, match="notes holds audio, but is beside the splits"):
        read_corpus(make(tmp_path, "test/yes/c.wav", "notes/memo.wav"))


@pytest.mark.parametrize("tables", ["train/ test/", "data/train/ data/test/", ""])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_audiofolder(tmp_path, tables, suffix):
    names = {f"{x}{label}.wav": label for x in (tables or "train/ test/").split() for label in ("on", 7)}
    make(tmp_path, *names)
    for folder in tables.split() or [""]:
        rows = [
            (name.removeprefix(folder), label) for name, label in names.items() if name.startswith(folder)
        ]
        lines = {
            "csv": ["file_name,label", *(f"{name},{label}" for name, label in rows)],
            "jsonl": [json.dumps({"file_name": name, "label": label, "x": [1, 2]}) for name, label in rows],
        }
        (tmp_path / f"{folder}metadata.{suffix}").write_text("\n".join(lines[suffix]))
    corpus = read_corpus(tmp_path)
    assert outline(corpus, "split") == [(x, x, split) for x in ("7", "on") for split in ("test", "train")]
    assert not corpus.left_out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"file_name": "a.wav", "genre": "pop"}', "--column, from: genre"),
        ('{"file_name": "a.wav", "label": ["a", "b"]}', "line 1: give one value for 'label'"),
        ('{"file_name": "a.wav", "label": "a"}\n[1]', "line 2: it is not a JSON object"),
    ],
)
def test_unclear_metadata_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read_corpus(make(tmp_path, "train/a.wav", train__metadata_jsonl=text))


@pytest.mark.parametrize(
    ("given", "table", "audio"),
    [
        ("", "meta/esc50.csv", "audio"),
        ("meta/esc50.csv", "meta/esc50.csv", "audio"),
        ("", "esc50.csv", "audio/audio"),
        ("", "ESC-50-master/meta/esc50.csv", "ESC-50-master/audio"),
    ],
)
def test_esc50(tmp_path, given, table, audio):
    rows = {"1-7-A-0": "dog", "1-7-B-0": "dog", "2-8-A-1": "rain"}
    make(tmp_path, table, *(f"{audio}/{name}.wav" for name in rows))
    lines = [f"{name}.wav,{name[0]},{name[-1]},{label}" for name, label in rows.items()]
    (tmp_path / table).write_text("\n".join(["filename,fold,target,category", *lines]))
    corpus = read_corpus(tmp_path / given)
    assert outline(corpus, "group") == [(name, label, name[2]) for name, label in rows.items()]
    assert corpus.columns == ("label",) and corpus.clips[2].metadata["fold"] == "2" and not corpus.left_out


@pytest.mark.parametrize(("table", "audio"), [("metadata/UrbanSound8K.csv", "audio/"), ("U.csv", "")])
def test_urbansound8k(tmp_path, table, audio):
    (make(tmp_path, table, f"{audio}fold1/a.wav", f"{audio}fold10/b.wav") / table).write_text(
        "slice_file_name,fsID,start,end,salience,fold,classID,class\n"
        "a.wav,5,0.5,4.5,1,1,3,dog_bark\nb.wav,6,24,28,1,10,8,siren\n"
    )
    expected = [("a", "dog_bark", "5", None), ("b", "siren", "6", None)]
    for source in (tmp_path, tmp_path / table):
        assert outline(read_corpus(source), "group", "span") == expected


@pytest.mark.parametrize("separator", ["\t", ","])
def test_a_common_voice_table_that_was_saved_again_with_quotes(tmp_path, separator):
    text = '"client_id" "path" "sentence" "accents"\n"ann" "a.mp3" "Yes,no" "scots"'.replace(" ", separator)
    corpus = read_corpus(make(tmp_path, "clips/a.mp3", validated_tsv=text))
    assert outline(corpus, "group") == [("a", "scots", "ann")]


def test_a_split_that_is_not_known_is_counted(tmp_path):
    make(tmp_path, "a.wav", "b.wav", t_csv="path,label,split\na.wav,on,Test set\nb.wav,on,spare")
    assert outline(corpus := read_corpus(tmp_path), "split") == [("a", "on", "test"), ("b", "on", None)]
    assert "may be trained on: 1. The first is on line 3" in corpus.notes[0]


def test_common_voice_spontaneous_speech(tmp_path):
    rows = ['ann\ta.mp3\t"Hm\tscots\ttrain', "bo\tb.mp3\t\twelsh\ttest", "bo\tc.mp3\t\twelsh\tunassigned"]
    table = make(tmp_path, *(f"audios/{x}.mp3" for x in "abcd")) / "ss-corpus-en.tsv"
    table.write_text("\n".join(["client_id\taudio_file\ttranscription\taccents\tsplit", *rows]))
    corpus = read_corpus(tmp_path)
    assert outline(corpus, "split") == [
        ("a", "scots", "train"),
        ("b", "welsh", "test"),
        ("c", "welsh", "test"),
    ]
    assert left_out(corpus, tmp_path) == ["audios/d.mp3"]
    table.write_text(table.read_text().replace("accents", "language"))
    with pytest.raises(DataError, match=r"lacks the label column accents.*--column.*language"):
        read_corpus(tmp_path)


@pytest.mark.parametrize(
    ("names", "texts", "cause"),
    [
        (["wavs/a.wav"], {"metadata_csv": "a|Some words"}, "'wavs' only says where it is stored"),
        (["snd/a.wav"], {"meta__list_csv": "file,kind\na.wav,dog"}, "list.csv.*--path-column"),
        (["audio/ann/a.wav"], {"t_csv": "path,label".encode("utf-16")}, "CSV UTF-8"),
        (["a.wav", "metadata.parquet"], {}, "Parquet"),
    ],
)
def test_an_unknown_layout_is_not_read_as_one_label(tmp_path, names, texts, cause):
    with pytest.raises(DataError, match=cause):
        read_corpus(make(tmp_path, *names, **texts))


@pytest.mark.parametrize(("link", "target"), [("no/more", "../yes"), ("a", "yes"), ("no/x", "../yes/deep")])
def test_a_link_between_labels_is_refused(tmp_path, link, target):
    (make(tmp_path, "yes/deep/a.wav", "no/b.wav") / link).symlink_to(target)
    with pytest.raises(DataError, match=f"{link} is a link to.*yes"):
        read_corpus(tmp_path)


def test_other_links_are_followed_once(tmp_path):
    root = make(tmp_path, "data/yes/new/a.wav", "elsewhere/b.wav") / "data"
    for link, target in {"no": "../elsewhere", "yes/latest": "new", "yes/up": "../.."}.items():
        (root / link).symlink_to(target)
    assert outline(corpus := read_corpus(root)) == [("a", "yes"), ("b", "no")]
    assert left_out(corpus, root) == ["yes/latest", "yes/up"]


@pytest.mark.parametrize(("on_disk", "listed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_path_is_found_in_another_unicode_form_or_case(tmp_path, on_disk, listed):
    make(tmp_path, unicodedata.normalize(on_disk, "café/é.wav"), "Thé/B.WAV")
    make(tmp_path, testing_list_txt=unicodedata.normalize(listed, "café/é.wav\ngone/1.wav"))
    corpus = read_corpus(tmp_path)
    assert {clip.label: clip.split for clip in corpus.clips} == {"café": "test", "Thé": "train"}
    assert "match no file: 1" in corpus.notes[0]
    make(tmp_path, t_csv=unicodedata.normalize(listed, "path,label\ncafé/é.wav,a\nthé/b.wav,b"))
    assert len(outline(read_corpus(tmp_path))) == 2


def test_an_empty_folder_stops_training_only_if_its_label_has_no_clips_anywhere(tmp_path):
    make(
        tmp_path, "data/yes/a.wav", "saved/_unknown_/b.wav", "saved/Yes/.DS_Store", "data/_silence_/.DS_Store"
    )
    assert not read_corpus([tmp_path / "data", tmp_path / "saved"]).unfilled_labels()
    (problem,) = read_corpus(tmp_path / "saved").unfilled_labels()
    assert "Yes is empty" in problem


LABELS = "0.500000\t1.500000\tdog bark\n\\\t100.0\t900.0\n2\t2\tdog bark\n3,25\t4E+00\tcafé\r\n5.0\t6.0\t\n"


@pytest.mark.parametrize("name", ["yard.txt", "yard.wav.txt", "Yard_labels.txt", "Labels 1.txt"])
@pytest.mark.parametrize("folder", ["", "monday/"])
def test_audacity_label_files(tmp_path, name, folder):
    (make(tmp_path, f"{folder}yard.wav") / folder / name).write_text(LABELS, "utf-8-sig")
    for given in ("", f"{folder}yard.wav", folder + name):
        corpus = read_corpus(tmp_path / given)
        assert outline(corpus, "span") == [("yard", "café", (3.25, 4)), ("yard", "dog bark", (0.5, 1.5))]
        assert len({clip.group for clip in corpus.clips} - {None}) == 1 and not corpus.left_out
        assert [note[-3:] for note in corpus.notes[:2]] == [" 1.", " 1."]


def test_label_files_beside_a_test_split(tmp_path):
    with pytest.raises(DataError, match="Every clip is in the test split"):
        read_corpus(make(tmp_path, "test/dog/a.wav")).without_test_list()
    corpus = read_corpus(make(tmp_path, "b.wav", b_txt="1\t2\tdog"))
    assert outline(corpus, "split") == [("a", "dog", "test"), ("b", "dog", "train")]


def test_label_files_among_label_folders_and_transcripts(tmp_path):
    make(tmp_path, "cat/a.wav", "dog/b.wav", "dog/c.wav", "monday/d.wav", "monday/e.wav")
    make(tmp_path, cat__a_txt="0 46797 Miaow", dog__c_txt="1\t2\tdog", monday__d_txt="1\t2\tcow")
    assert outline(corpus := read_corpus(tmp_path)) == [
        ("a", "cat"),
        ("b", "dog"),
        ("c", "dog"),
        ("d", "cow"),
    ]
    assert left_out(corpus, tmp_path) == ["cat/a.txt", "monday/e.wav"]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"a_txt": "1\t2\tdog\n4\t3\tcat"}, "line 2"),
        ({"a_txt": "1\t2\tdog".encode("utf-16")}, "UTF-8"),
        ({"a_txt": "1\t1\tdog"}, "Point labels"),
        ({"marks_txt": "1\t2\tdog"}, "Name it after its recording"),
    ],
)
def test_an_unclear_label_file_is_refused_with_the_cause(tmp_path, texts, cause):
    with pytest.raises(DataError, match=cause):
        read_corpus(make(tmp_path, "a.wav", "b.wav", **texts))
