from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from ehtnn.audio.files import read_audio
from ehtnn.corpora import Clip
from ehtnn_trainer import Recipe
from ehtnn_trainer.data import synthetic
from ehtnn_trainer.data.dataset import Pool
from ehtnn_trainer.data.decoding import from_samples
from ehtnn_trainer.families.choice import create, family_of
from ehtnn_trainer.families.small_cnn import SmallCnn
from ehtnn_trainer.families.sounds import Sounds
from helpers import PROJECT, RATE, TONES, knocks, motor, scene

SPEECH = PROJECT / "tests/speech"


def clips_of(label):
    random = np.random.default_rng(0)
    if label in ("motor", "knocks"):
        return [{"motor": motor, "knocks": knocks}[label](4, random) for _ in range(3)]
    if label in synthetic.WORDS:
        return [synthetic.one_second_clip(label, synthetic.Voice.numbered(n), random) for n in range(3)]
    if label in TONES:
        return [scene(1, {start: label}) for start in (0.1, 0.2, 0.3)]
    if " or " in label:
        return [clip for wording in label.split(" or ") for clip in clips_of(wording)]
    return [read_audio(file, RATE) for file in sorted(SPEECH.glob(label))[:4]]


def pool_of(*labels):
    return Pool([x for y in labels for x in from_samples(clips_of(y), Clip(Path(y), y))], ("label",), [], [])


@pytest.mark.parametrize(
    ("labels", "family"),
    [
        (["motor"], "sounds"),
        (["knocks"], "sounds"),
        (["mid", "high"], "sounds"),
        (["knocks", "sentences/*"], "sounds"),
        (["phrases/stop/*"], "phrases"),
        (["phrases/lights on/*", "phrases/lights off/*"], "phrases"),
        (list(synthetic.WORDS), "phrases"),
        (["phrases/lights on/*", "phrases/stop/*", "knocks"], "cnn"),
        (["phrases/lights on/*", "phrases/hey kitchen/* or phrases/stop/*"], "cnn"),
        (["phrases/*/f2.opus", "phrases/*/m2.opus"], "cnn"),
        (["sentences/*"], "cnn"),
    ],
)
def test_the_labels_decide_the_family_unless_the_recipe_does(labels, family):
    pool = pool_of(*labels)
    assert family_of(Recipe(), pool).name == family
    other = "cnn" if family == "sounds" else "sounds"
    assert family_of(Recipe(family=other), pool).name == other


def test_speech_is_no_negative_where_it_is_a_label():
    family = create(Sounds, Recipe())

    def shipped_speech(*labels):
        dataset = SimpleNamespace(split=SimpleNamespace(training=pool_of(*labels).recordings))
        return len(family._negatives(dataset).speech)

    assert shipped_speech("motor", "sentences/*") == 0 < shipped_speech("motor", "phrases/lights on/*")


@pytest.mark.parametrize(("label", "speech_only"), [("sentences/*", True), ("motor", False)])
def test_a_model_of_spoken_utterances_ignores_other_audio(label, speech_only):
    assert create(SmallCnn, Recipe(mode="utterances")).mode(pool_of(label)).speech_only == speech_only
