"""Trains a few steps in each of several processes at once, and saves their weights.

The arguments are the data, and a JSON list of each run's output, options and environment. A back end fixes
its devices when it first computes, so the processes are forked before that, and share the imports.
"""

import gc
import json
import multiprocessing
import os
import sys
from pathlib import Path

from ehtnn_exporter.environment import require_keras

gc.set_threshold(50_000)  # As in conftest.py.
require_keras("The tests")

import numpy as np  # noqa: E402
from keras import layers  # noqa: E402

from ehtnn_trainer import Recipe, networks  # noqa: E402
from ehtnn_trainer.data.sources import Sources  # noqa: E402
from ehtnn_trainer.runs.preparing import prepare  # noqa: E402
from ehtnn_trainer.training.job import Job  # noqa: E402


def trunk(spectrogram):
    x = layers.Conv2D(8, (3, 40), use_bias=False)(networks.normalise_level(spectrogram))
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))


def train(data, output, options, environment):
    os.environ |= environment
    if "two-devices" in options:
        import tensorflow as tf

        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    recipe = Recipe(
        from_scratch=True, steps=12, batch_size=16, tree="binary", mixed_precision="mixed" in options
    )
    ready = prepare(Sources.of(data), recipe, own_network=True)
    network = networks.Network(trunk, lambda features: layers.Conv2D(8, 1)(features))
    job = Job(
        ready.dataset, ready.family.trees(ready.dataset), Path(f"{output}.checkpoints"), network=network
    )
    trained = ready.family.learn(job)
    weights = [weight.ravel() for stage in trained.networks.values() for weight in stage.get_weights()]
    np.savez(output, weights=np.concatenate(weights), device=trained.manifest.provenance["device"])


networks._DROPOUT = 0.0  # Each device would draw its own mask.
gc.freeze()
fork = multiprocessing.get_context("fork")
processes = [fork.Process(target=train, args=(sys.argv[1], *run)) for run in json.loads(sys.argv[2])]
for process in processes:
    process.start()
for process in processes:
    process.join()
sys.exit(any(process.exitcode for process in processes))
