"""Trains the first level of `commands` by its recipe, starting from the weights that are shipped now."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import click
import keras
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from ehtnn.bundle.manifest import Decision, FromFrontEnd, LabelTree, Stage
from ehtnn.bundle.reader import open_bundle
from ehtnn.corpora import Clip
from ehtnn.corpora.background import background_files
from ehtnn.tree import UNKNOWN
from ehtnn_exporter.trained import CheckClip, Trained, save_trained
from ehtnn_models.commands.caching import cached
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import SAMPLE_RATE, decode
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.families.small_cnn import SmallCnn
from ehtnn_trainer.networks import SMALL_FRONTEND, build_tree_network, default_network
from ehtnn_trainer.recipe import read_recipe
from ehtnn_trainer.runs.preparing import prepare
from ehtnn_trainer.training.dataloader.batches import Batches
from ehtnn_trainer.training.fitted import FRONTEND
from ehtnn_trainer.training.job import Job, fingerprint
from ehtnn_trainer.trees.arrange import below_gate

RECIPE = read_recipe(Path(__file__).with_name("recipe.toml"))
_STAGE = "cnn"
_KERNEL_RMS = 0.1  # About that of a trained kernel, so that the optimiser's steps have their usual effect.


class InOneStage(SmallCnn):
    """A call into an engine costs more than a lower node does, so all the nodes share one."""

    def learn(self, job: Job) -> Trained:
        trained = super().learn(job)
        manifest, ((column, tree),) = trained.manifest, trained.manifest.trees.items()
        root, words = (node.name for node in tree.root.walk())
        given = keras.Input(trained.networks[root].input_shape[1:])
        logits, features = trained.networks[root](given)
        network = keras.Model(given, [logits, *keras.tree.flatten(trained.networks[words](features))])
        decisions = {name: replace(x, stage=_STAGE, output=name) for name, x in tree.decisions.items()}
        manifest = replace(
            manifest,
            stages={_STAGE: Stage(manifest.stages[root].input, (root, words))},
            trees={column: replace(tree, decisions=decisions)},
        )
        return Trained(manifest, {_STAGE: network}, trained.check_clips)


def shipped_as_float(dataset: Dataset) -> Trained:
    """The shipped first level, from its int8 files. Batch normalisation is unfolded on training data."""
    with open_bundle("commands") as bundle:
        manifest, files = bundle.manifest.without_deep_stages(), bundle.stage_files("tflite")
    ((column, tree),), settings = manifest.trees.items(), RECIPE.resolved().training
    root, frontend = below_gate(tree.root), replace(SMALL_FRONTEND, fft_size=settings.fft_size)
    stages = {tree.decisions[node.name].stage for node in root.walk()}
    stored = {kernel.shape: (kernel, bias) for stage in stages for kernel, bias in _layers(files[stage])}
    sample = dataset.split.training[:: len(dataset.split.training) // 2_000 + 1]
    batches = Batches(sample, [root], False, frontend, dataset.mode, replace(settings, batch_size=1_024))
    source, frames = FromFrontEnd(FRONTEND, batches.frames, batches.frames), batches[0][0]
    built = build_tree_network([root], default_network(), source, frontend.bands, False)
    for network in built.networks.values():
        for layer in network.layers:
            if hasattr(layer, "kernel") and layer.use_bias:
                layer.set_weights(stored[tuple(layer.kernel.shape)])
    trunk = built.networks[root.name]
    by_output = {id(layer.output): layer for layer in trunk.layers if hasattr(layer, "kernel")}
    for norm in (layer for layer in trunk.layers if isinstance(layer, keras.layers.BatchNormalization)):
        convolution = by_output[id(norm.input)]
        kernel, bias = stored[tuple(convolution.kernel.shape)]
        scale = np.sqrt(np.mean(kernel**2, axis=(0, 1, 2)) + 1e-12) / _KERNEL_RMS
        convolution.set_weights([kernel / scale])
        sums = keras.ops.convert_to_numpy(keras.Model(trunk.input, norm.input)(frames))
        mean, variance = sums.mean(axis=(0, 1, 2)), sums.var(axis=(0, 1, 2))
        norm.set_weights([scale * np.sqrt(variance + norm.epsilon), bias + scale * mean, mean, variance])
    decisions = {x.name: Decision(x.name, "logits", (0.0,) * len(x.children)) for x in root.walk()}
    manifest = replace(
        manifest, stages=built.stages, trees={column: LabelTree(root, decisions, tree.label_mix)}
    )
    return Trained(manifest, built.networks, [CheckClip(sample[0].samples(), sample[0].label)])


def _layers(content: bytes) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each kernel of a TFLite file, in Keras's layout, with its bias."""
    engine = Interpreter(
        model_content=content, experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    engine.allocate_tensors()
    scales = {x["index"]: x["quantization_parameters"]["scales"] for x in engine.get_tensor_details()}

    def floats(index: int) -> np.ndarray:
        return (np.moveaxis(engine.get_tensor(index), 0, -1) * scales[index]).astype(np.float32)

    weighted = (x for x in engine._get_ops_details() if x["op_name"] in ("CONV_2D", "FULLY_CONNECTED"))
    return [(floats(x["inputs"][1]), floats(x["inputs"][2])) for x in weighted]


def train_first_level(dataset: Dataset, run: Path) -> None:
    family, earlier = InOneStage(RECIPE.resolved()), run / "earlier"
    run.mkdir()
    save_trained(shipped_as_float(dataset), earlier)
    facts = {
        "made_by": f"ehtnn {version('ehtnn')}",
        "recipe": RECIPE.changes(),
        "training_clips": dataset.counts,
    }
    family.train(Job(dataset, family.trees(dataset), run / "checkpoints", facts, earlier=earlier), run)


def dataset_of(data: tuple[Path, ...]) -> Dataset:
    stats = [(file.absolute(), file.stat()) for file in [*data, *background_files(data)]]
    key = fingerprint(
        [(file, x.st_size, x.st_mtime) for file, x in stats], RECIPE.changes(), version("ehtnn")
    )
    return cached(key, lambda: prepare(Sources.of(data, (), (), ()), RECIPE).dataset)


@click.command()
@click.argument("data", type=Path, nargs=-1, required=True)
@click.option("--held-out-speech", type=Path, required=True, help="To set the VAD proposer's thresholds on.")
@click.option("-o", "--output", type=Path, required=True)
def main(data: tuple[Path, ...], held_out_speech: Path, output: Path) -> None:
    """Train on the clips in DATA, and write a bundle to OUTPUT/model."""
    speech, _ = decode([Clip(file, UNKNOWN) for file in background_files([held_out_speech])], SAMPLE_RATE)
    train_first_level(replace(dataset_of(data), calibration_negatives=speech), output)


if __name__ == "__main__":
    main()
