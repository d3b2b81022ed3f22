"""Trains a few steps in a process of its own, and saves the weights. Arguments: data, output, options."""

import gc
import sys
from pathlib import Path

from ehtnn_exporter.environment import require_keras

gc.set_threshold(50_000)  # As in conftest.py.
require_keras("The tests")
data, output, *options = sys.argv[1:]
if "two-devices" in options:
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

import numpy as np  # noqa: E402
from keras import layers  # noqa: E402

from ehtnn_trainer import Recipe, networks  # noqa: E402
from ehtnn_trainer.data.sources import Sources  # noqa: E402
from ehtnn_trainer.runs.preparing import prepare  # noqa: E402
from ehtnn_trainer.training.job import Job  # noqa: E402


def trunk(spectrogram):
    x = layers.Conv2D(8, (3, 40), use_bias=False)(networks.normalise_level(spectrogram))
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))


networks._DROPOUT = 0.0  # Each device would draw its own mask.
recipe = Recipe(from_scratch=True, steps=12, batch_size=16, tree="binary", mixed_precision="mixed" in options)
ready = prepare(Sources.of(data), recipe, own_network=True)
network = networks.Network(trunk, lambda features: layers.Conv2D(8, 1)(features))
job = Job(ready.dataset, ready.family.trees(ready.dataset), Path(f"{output}.checkpoints"), network=network)
trained = ready.family.learn(job)
weights = [weight for stage in trained.networks.values() for weight in stage.get_weights()]
np.savez(
    output, weights=np.concatenate([x.ravel() for x in weights]), device=trained.manifest.provenance["device"]
)
