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
from helpers import PROJECT, RATE, knocks, motor, scene

SPEECH = PROJECT / "tests/speech"


def clips_of(label):
    random = np.random.default_rng(0)
    if label in ("motor", "knocks"):
        return [{"motor": motor, "knocks": knocks}[label](4, random) for _ in range(3)]
    if label in synthetic.WORDS:
        return [synthetic.one_second_clip(label, synthetic.Voice.numbered(n), random) for n in range(3)]
    if label == "mid":
        return [scene(1, {start: label}) for start in (0.1, 0.2, 0.3)]
    return [read_audio(file, RATE) for file in sorted((SPEECH / label).iterdir())[:3]]


def pool_of(*labels):
    return Pool([x for y in labels for x in from_samples(clips_of(y), Clip(Path(y), y))], ("label",), [], [])


@pytest.mark.parametrize(
    ("labels", "are_sounds"),
    [
        (["motor"], True),
        (["knocks"], True),
        (["motor", "mid"], True),
        (["knocks", "sentences"], True),
        (["phrases/stop"], False),
        (["phrases/lights on", "phrases/stop", "knocks"], False),
        (["sentences"], False),
        (list(synthetic.WORDS), False),
        (["mid"], False),
    ],
)
def test_the_labels_decide_the_family_unless_the_recipe_does(labels, are_sounds):
    pool = pool_of(*labels)
    assert isinstance(family_of(Recipe(), pool), Sounds) == are_sounds
    overruled = family_of(Recipe(family="cnn" if are_sounds else "sounds"), pool)
    assert isinstance(overruled, Sounds) != are_sounds


def test_speech_is_no_negative_where_it_is_a_label():
    family = create(Sounds, Recipe())

    def shipped_speech(*labels):
        dataset = SimpleNamespace(split=SimpleNamespace(training=pool_of(*labels).recordings))
        return len(family._negatives(dataset).speech)

    assert shipped_speech("motor", "sentences") == 0 < shipped_speech("motor", "phrases/lights on")


@pytest.mark.parametrize(("label", "speech_only"), [("sentences", True), ("motor", False)])
def test_a_model_of_spoken_utterances_ignores_other_audio(label, speech_only):
    assert create(SmallCnn, Recipe(mode="utterances")).mode(pool_of(label)).speech_only == speech_only
