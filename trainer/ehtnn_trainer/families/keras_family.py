"""The families whose networks Keras trains and the exporter converts."""

import logging
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ehtnn.bundle.manifest import Manifest
from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER
from ehtnn_trainer.augment.negatives import default_negatives
from ehtnn_trainer.calibration.thresholds import calibrate_run
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.windowing import Windowing, example_mode
from ehtnn_trainer.encoders.checkpoint import find_checkpoint
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.training.job import Job
from ehtnn_trainer.trees.arrange import trees_for
from ehtnn_trainer.trees.gate import below_gate

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained
    from ehtnn_trainer.training.dataloader.batches import DistillationTargets
    from ehtnn_trainer.training.fitted import Fitted

_ENOUGH_CLIPS = 30
_ENCODER_NEGATIVES_STEP = 3  # An encoder is slow to embed them, and needs fewer.

log = logging.getLogger("ehtnn.trainer")


class KerasFamily(Family):
    """A subclass fits the networks. Calibration, the float model and export are common."""

    def check(self) -> None:
        require_keras("Training")
        training = self.settings.training
        if name := training.encoder or training.teacher:
            find_checkpoint(name)

    @abstractmethod
    def fit(self, job: Job) -> "Fitted": ...

    def learn(self, job: Job) -> "Trained":
        """The calibrated float model."""
        from ehtnn_trainer.training.float_model import learn

        return learn(job, self.fit, self.settings.training.seed, self.settings.detection)

    def train(self, job: Job, run: Path) -> None:
        from ehtnn_exporter.handover import export_from_any_back_end
        from ehtnn_exporter.trained import save_trained

        trained = self.learn(job)
        save_trained(trained, run / FLOAT_FOLDER)
        export_from_any_back_end(trained, run / BUNDLE_FOLDER, job.formats, overwrite=False)
        calibrate_run(run, job.dataset.calibration_negatives, self.settings.detection)

    def _with_default_negatives(self, dataset: Dataset, step: int = 1) -> Dataset:
        training, split = self.settings.training, dataset.split
        if training.from_scratch or dataset.mode.kind != "events":
            return dataset
        added = default_negatives(split.training, dataset.mode, training.seed)[::step]
        return replace(dataset, split=replace(split, training=split.training + added), added=len(added))


class SmallCnn(KerasFamily):
    name = "cnn"
    description = "small CNNs on one shared trunk"
    reads = frozenset(
        {
            *("from_scratch", "network", "teacher", "encoder_layers", "width", "steps", "update_share"),
            *("batch_size", "learning_rate", "augmentation", "mixed_precision"),
            *("window_seconds", "focus_seconds", "windows"),
        }
    )

    def with_negatives(self, dataset: Dataset) -> Dataset:
        return self._with_default_negatives(dataset)

    def trees(self, dataset: Dataset) -> Mapping[str, Node]:
        listens = dataset.mode.is_centred_event
        return trees_for(dataset.counts, self.settings.tree, gate=listens and not self.own_network)

    def fit(self, job: Job) -> "Fitted":
        from ehtnn_trainer.training.small_cnn import fit_shared_nodes

        return fit_shared_nodes(job, self.settings.training, self._teacher(job))

    def suggestions(self, dataset: Dataset, manifest: Manifest, *, is_weak: bool) -> list[str]:
        if self.settings.training.teacher:
            return []
        if dataset.mode.kind == "utterances":
            cure = "A small network learns little from sentences. For accents, try --encoder whisper-small."
            return [cure] * (is_weak or not dataset.split.held_out)
        counts = [n for each in dataset.counts.values() for x, n in each.items() if x not in RESERVED_LABELS]
        if not is_weak and min(counts) >= _ENOUGH_CLIPS:
            return []
        problem = "Some labels are often missed" if is_weak else "A label has few clips"
        return [f"{problem}. Record more, or try --teacher whisper-tiny, which downloads 150 MB."]

    def _teacher(self, job: Job) -> "DistillationTargets | None":
        if not self.settings.training.teacher:
            return None
        from ehtnn_trainer.encoders.teacher import distillation_targets

        training, trees = job.dataset.examples.training, [below_gate(root) for root in job.roots.values()]
        mode = example_mode(training, job.dataset.mode)
        targets = distillation_targets(training, job.dataset.unlabelled, trees, mode, self.settings.training)
        log.info("The teacher has labelled %d chunks of audio.", len(targets.chunks))
        return targets


class EncoderProbes(KerasFamily):
    name = "encoder"
    description = "linear nodes on a pretrained encoder"
    reads = frozenset({"encoder", "encoder_layers", "from_scratch", "window_seconds", "windows"})
    windowing = Windowing(utterance_seconds=8.0, windows="trimmed")

    def with_negatives(self, dataset: Dataset) -> Dataset:
        return self._with_default_negatives(dataset, _ENCODER_NEGATIVES_STEP)

    def fit(self, job: Job) -> "Fitted":
        from ehtnn_trainer.encoders.nodes import fit_encoder_nodes

        return fit_encoder_nodes(job.dataset, job.roots, self.settings.training)


class ThesisCnns(KerasFamily):
    name = "thesis"
    description = "the thesis's CNN at each node"
    reads = frozenset(
        {
            *("nodes", "from_scratch", "epochs", "update_share", "batch_size", "learning_rate"),
            *("window_seconds", "windows"),
        }
    )
    windowing = Windowing(utterance_seconds=1.0, windows="first")

    def check(self) -> None:
        require_keras("Training", large_networks=True)

    def fit(self, job: Job) -> "Fitted":
        from ehtnn_trainer.families.thesis.nodes import fit_thesis_nodes

        return fit_thesis_nodes(job, self.settings.training)
