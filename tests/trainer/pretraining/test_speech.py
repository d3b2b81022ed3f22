"""Reading, mixing and scoring transcribed speech, none of which needs a network."""

import numpy as np
import pytest

from ehtnn.creating.pretrained import Pretrained
from ehtnn.creating.pronouncing import PHONES
from ehtnn.errors import DataError
from ehtnn_trainer.pretraining.data.corpus import pronouncer_of, read_speech
from ehtnn_trainer.pretraining.data.mixing import Example, Mixer
from ehtnn_trainer.pretraining.data.transcripts import Utterance, read_transcripts
from ehtnn_trainer.pretraining.phone_errors import phone_error_rate
from ehtnn_trainer.pretraining.prior import fit_prior
from helpers import PROJECT

SPEECH = PROJECT / "tests/speech"


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def test_librispeech(tmp_path):
    written(tmp_path, {"train/19/198/19-198.trans.txt": "19-198-0000 NORTHANGER ABBEY\n"})
    file = tmp_path / "train/19/198/19-198-0000.flac"
    assert read_transcripts(tmp_path) == [Utterance(file, "NORTHANGER ABBEY", "19")]


def test_kaldi_with_segments_and_paths_from_a_folder_above(tmp_path):
    files = {"wav.scp": "r1 wav/a b.wav\n", "text": "u1\tgood day\n", "segments": "u1 r1 0.5 2\n"}
    written(tmp_path / "data/train", files | {"utt2spk": "u1 s1\n"})
    written(tmp_path, {"wav/a b.wav": ""})
    assert read_transcripts(tmp_path) == [Utterance(tmp_path / "wav/a b.wav", "good day", "s1", (0.5, 2))]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": "u1 sox a.wav -t wav - |", "text": "u1 yes"}, "never run"),
        ({"wav.scp": "u1 a.wav", "text": "u2 yes"}, "u2 has no valid line"),
        ({"notes.txt": "yes"}, "has no transcripts"),
    ],
)
def test_a_faulty_corpus_is_named(tmp_path, files, message):
    with pytest.raises(DataError, match=message):
        read_transcripts(written(tmp_path, files))


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    written(tmp_path, {"t.csv": '\ufeffMy corpus;\r\nText;Path\r\n"Well; yes";clips\\a.wav\r\n;\r\n'})
    (found,) = read_transcripts(tmp_path / "t.csv")
    assert (found.path, found.text) == (tmp_path / "clips/a.wav", "Well; yes")


def test_speakers_are_held_out_and_what_is_left_out_is_counted(tmp_path):
    clip = SPEECH / "phrases/stop"
    rows = [
        f"{clip}/m1.opus,стоп",
        f"{clip}/m2.opus,[noise]",
        f"{clip}/m3.opus,{'so ' * 40}",
        "gone.wav,stop",
    ]
    written(tmp_path, {"odd.csv": "\n".join(["path,text", *rows])})
    data = [tmp_path / "odd.csv", SPEECH / "transcripts.csv", SPEECH / "transcripts.csv"]
    speech = read_speech(data, [], pronouncer_of(None), tmp_path / "frames")
    assert [*speech.summary["left_out"].values()] == [2, 1, 1]
    assert "gone.wav" in speech.notes[-1]
    assert [speech.summary[side]["speakers"] for side in ("training", "held_out")] == [7, 1]
    assert len(speech.training) + len(speech.held_out) == 37
    assert [PHONES[number - 1] for number in speech.training[0].phones[:2]] == ["HH", "EY"]


def test_one_speaker_is_refused(tmp_path):
    written(tmp_path, {"t.csv": f"path,text,speaker\n{SPEECH}/phrases/stop/m1.opus,stop,m1"})
    with pytest.raises(DataError, match="two or more speakers"):
        read_speech([tmp_path / "t.csv"], [], pronouncer_of(None), tmp_path)


def test_a_lexicon_adds_to_english_or_gives_the_classes(tmp_path):
    written(
        tmp_path, {"en.txt": "<UNK> SPN\nEHTNN EY1 T AH0 N\n", "de.txt": "!SIL sil\nja j a:\nnein n aI n\n"}
    )
    assert pronouncer_of(tmp_path / "en.txt").phones == tuple(PHONES)
    german = pronouncer_of(tmp_path / "de.txt")
    assert german.phones == ("a:", "aI", "j", "n")
    assert german.phrase("Ja, nein!") == [("j", "a:", "n", "aI", "n")]


def test_the_prior_is_fitted_if_there_are_phrases_enough(tmp_path, caplog):
    speech, trunk = (
        read_speech([SPEECH / "transcripts.csv"], [], pronouncer_of(None), tmp_path),
        Pretrained().trunk,
    )
    frames, phones = Mixer(speech.training, [], seed=0).batch(0, 12, 0.5)
    rows, said = np.concatenate([*map(trunk.rows, frames)]), [row[row > 0].astype(int) for row in phones]
    fitted = fit_prior(rows, said, trunk.classes, 250, seed=0)
    assert fitted["next"].any() and all(np.isfinite(table).all() for table in fitted.values())
    plain = fit_prior(rows, [row[:3] for row in said], trunk.classes, 250, seed=0)
    assert not plain["next"].any() and "too few phrases" in caplog.text
    assert {name: x.shape for name, x in plain.items()} == {name: x.shape for name, x in fitted.items()}


def test_a_batch_depends_only_on_the_seed_and_its_number():
    random = np.random.default_rng(0)
    speech = [Example(random.normal(-4, 1, (200 + 50 * n, 40)), [n] * 3 + [9]) for n in range(1, 6)]
    first, again = Mixer(speech, [], seed=1), Mixer(speech, [], seed=1)
    again.batch(0, 2)
    frames, phones = first.batch(7, 2)
    assert all(map(np.array_equal, (frames, phones), again.batch(7, 2)))
    assert not np.array_equal(frames, first.batch(8, 2)[0])
    assert not np.array_equal(frames, Mixer(speech, [], seed=2).batch(7, 2)[0])
    assert np.isfinite(frames).all() and (phones[phones > 0].reshape(-1, 4)[:, 3] == 9).all()


@pytest.mark.parametrize(
    ("decoded", "errors"),
    [([1, 1, 0, 2, 0, 2, 3], 0), ([1, 2, 2, 3], 1), ([1, 2, 0, 2, 4, 3], 1), ([4, 2, 0, 2, 4], 2), ([0], 4)],
)
def test_the_phone_error_rate_counts_edits_after_collapsing_repeats(decoded, errors):
    assert phone_error_rate([np.eye(5)[decoded]], [np.array([1, 2, 2, 3, 0, 0])]) == errors / 4
