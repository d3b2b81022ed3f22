"""One training step on whatever devices there are, through Keras's or TensorFlow's own distribution."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import keras

from ehtnn_trainer.errors import RecipeError

Step = Callable[[Any, Any], float]
"""From inputs and targets, each an array or a dict of arrays, to the loss."""

log = logging.getLogger("ehtnn.trainer")


@cache
def choose_devices() -> "Devices":
    """TensorFlow must be told of other machines before it computes anything, so call this first."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if os.environ.get("TF_CONFIG"):
            try:
                return _TensorFlowDevices(tf.distribute.MultiWorkerMirroredStrategy())
            except (ValueError, KeyError, TypeError, RuntimeError, tf.errors.OpError) as error:
                raise RecipeError(
                    f"The workers in TF_CONFIG cannot be joined ({error}). Mend or unset it."
                ) from error
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        if len(devices) > 1:
            return _TensorFlowDevices(tf.distribute.MirroredStrategy(devices))
    elif keras.backend.backend() == "jax" and len(keras.distribution.list_devices()) > 1:
        return _JaxDevices()
    return Devices()


class Devices:
    """A single one. With more, each takes an equal part of every batch."""

    count = 1
    joins_statistics = False
    """Whether batch normalisation must be told to look at the other devices' parts."""

    @contextmanager
    def scope(self) -> Iterator[None]:
        yield

    def step_of(self, model: keras.Model) -> Step:
        # Several outputs each get a metric. If the first step creates those, TensorFlow traces it twice.
        needs_metrics = keras.backend.backend() == "tensorflow" and len(model.outputs) > 1

        def step(inputs: Any, targets: Any) -> float:
            nonlocal needs_metrics
            if needs_metrics:
                model.compute_loss(y=targets, y_pred=model(inputs))
                needs_metrics = False
            return float(model.train_on_batch(inputs, targets, return_dict=True)["loss"])

        return step

    def all_agree(self, number: int) -> bool:
        return True


class _JaxDevices(Devices):
    def __init__(self) -> None:
        self._distribution = keras.distribution.DataParallel()
        self.count = len(keras.distribution.list_devices())

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self._distribution.scope():
            yield

    def step_of(self, model: keras.Model) -> Step:
        return self.scope()(super().step_of(model))


class _TensorFlowDevices(Devices):
    joins_statistics = True

    def __init__(self, strategy: Any) -> None:
        self._strategy, self.count = strategy, strategy.num_replicas_in_sync

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self._strategy.scope():
            yield

    def step_of(self, model: keras.Model) -> Step:
        """Keras's `train_on_batch` would give every device the whole batch."""
        import tensorflow as tf

        def on_one(*batch: Any) -> Any:
            number = tf.distribute.get_replica_context().replica_id_in_sync_group
            model.train_step(keras.tree.map_structure(lambda part: part[number :: self.count], batch))

        run = tf.function(lambda *batch: self._strategy.run(on_one, batch), autograph=False)

        def step(inputs: Any, targets: Any) -> float:
            model.reset_metrics()
            try:
                run(inputs, targets)
                return float(model.get_metrics_result()["loss"])
            except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
                raise RecipeError(
                    "Another worker has stopped. Start them all again, and they resume."
                ) from error

        return step

    def all_agree(self, number: int) -> bool:
        import tensorflow as tf

        own = self._strategy.experimental_distribute_values_from_function(lambda _: tf.constant([number]))
        return len(set(self._strategy.gather(own, 0).numpy().tolist())) == 1


def training_copy(model: keras.Model, devices: Devices, mixed_precision: bool) -> keras.Model:
    """The model itself stays plain float32 on one device, so that any machine can export it."""
    if devices.count == 1 and not mixed_precision:
        return model

    def copy_of(layer: keras.Operation) -> keras.Operation:
        config = layer.get_config()
        if mixed_precision and isinstance(layer, keras.Layer) and not isinstance(layer, keras.layers.Dense):
            config["dtype"] = "mixed_bfloat16"
        if isinstance(layer, keras.layers.BatchNormalization):
            config["synchronized"] = devices.joins_statistics
        return type(layer).from_config(config)

    with devices.scope():
        copy = keras.models.clone_model(model, clone_function=copy_of, recursive=True)
        copy.set_weights(model.get_weights())
    return copy
