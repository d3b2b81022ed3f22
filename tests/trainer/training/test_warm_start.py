import keras
import numpy as np
import pytest
from keras import layers

from ehtnn.bundle.manifest import FromFrontEnd
from ehtnn.tree import Node
from ehtnn_trainer import Recipe, train
from ehtnn_trainer.networks import Network, build_tree_network
from ehtnn_trainer.training import small_cnn
from ehtnn_trainer.training.checkpoints import network_fingerprint
from ehtnn_trainer.training.small_cnn import warm_start_steps
from ehtnn_trainer.training.warm_start import named_weights
from helpers import write_tones


def network(activation="relu", dropout=0.1):
    def trunk(spectrogram):
        return layers.Dropout(dropout)(layers.Conv2D(4, (3, 40), activation=activation)(spectrogram))

    return Network(trunk, layers.Identity())


def built(seed=0, **options):
    keras.utils.set_random_seed(seed)
    return build_tree_network([Node("n", ("a", "b"))], network(**options), FromFrontEnd("", 8, 8), 40, False)


def test_a_fingerprint_tells_layers_and_weights_apart_but_not_keras_numbering():
    first, again, *others = (
        network_fingerprint(built(**options).joint)
        for options in ({}, {}, {"activation": "tanh"}, {"dropout": 0.2}, {"seed": 1})
    )
    assert first == again and len({first, *others}) == 4


def test_another_network_of_the_same_shapes_has_another_checkpoint(tmp_path, monkeypatch):
    def stop(model, batches, plan, checkpoint, accuracy):
        names.append(checkpoint.name)
        raise KeyboardInterrupt

    names, data = [], write_tones(tmp_path / "data", 1, 0.4, ["a", "b"])
    monkeypatch.setattr(small_cnn, "fit", stop)
    for activation in ("relu", "relu", "tanh"):
        with pytest.raises(KeyboardInterrupt):
            train(
                data, tmp_path / "run", Recipe(family="cnn", from_scratch=True), network=network(activation)
            )
    assert names[0] == names[1] != names[2]


def test_weights_have_the_same_names_in_every_build():
    first, second = (named_weights(built().networks["n"]) for _ in range(2))
    assert list(first) == ["Conv2D.1/kernel", "Conv2D.1/bias", "head/kernel", "head/bias"]
    np.testing.assert_equal(first, second)


def test_only_a_long_schedule_is_shortened_unasked():
    assert [warm_start_steps(n, None) for n in (600, 2_000, 5_000, 30_000)] == [None, None, 2_000, 5_400]
    assert warm_start_steps(2_000, 0.1) == 200
