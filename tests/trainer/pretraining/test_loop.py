import keras
import numpy as np
import pytest

from ehtnn_trainer.pretraining.ctc import ctc_loss
from ehtnn_trainer.pretraining.data.batches import batches_ahead


def test_the_loss_and_its_gradient_are_those_of_keras():
    phones = np.array([[1, 2, 2, 3, 1], [4, 4, 0, 0, 0], [0, 0, 0, 0, 0]], np.float32)
    frames = np.random.default_rng(0).normal(0, 2, (3, 14, 6)).astype(np.float32)

    def reference(wanted, logits):
        counts = np.array([5, 2, 0], np.int32)
        return keras.ops.ctc_loss(keras.ops.cast(wanted, "int32"), logits, counts, 0 * counts + 14) / 14

    def stepped(loss):
        layer = keras.layers.Dense(5, kernel_initializer=keras.initializers.RandomNormal(0, 0.5, seed=1))
        model = keras.Sequential([keras.Input((14, 6)), layer])
        model.compile(keras.optimizers.SGD(1.0), loss)
        return [model.train_on_batch(frames, phones), *model.get_weights()]

    for ours, theirs in zip(stepped(ctc_loss), stepped(reference), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("workers", [1, 2])
def test_batches_come_in_order_from_any_number_of_workers(workers):
    def mix(number):
        return np.full((2, 8, 4), number, np.float32), np.full((2, 3), -number, np.float32)

    batches = batches_ahead(mix, range(3, 20), workers)
    assert [(frames.mean(), phones.mean()) for frames, phones in batches] == [(n, -n) for n in range(3, 20)]
