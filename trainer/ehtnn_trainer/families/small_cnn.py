"""The family of small CNNs, for words and utterances. `training/small_cnn.py` fits them."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ehtnn.bundle.manifest import Manifest
from ehtnn.tree import RESERVED_LABELS, Node
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.windowing import example_mode
from ehtnn_trainer.families.keras_family import KerasFamily
from ehtnn_trainer.training.job import Job
from ehtnn_trainer.trees.arrange import below_gate, trees_for

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained
    from ehtnn_trainer.training.dataloader.batches import DistillationTargets
    from ehtnn_trainer.training.fitted import Fitted

_ENOUGH_CLIPS = 30

log = logging.getLogger("ehtnn.trainer")


class SmallCnn(KerasFamily):
    name = "cnn"
    description = "small CNNs on one shared trunk"
    reads = frozenset(
        {
            *("from_scratch", "network", "teacher", "encoder_layers", "width", "steps", "update_share"),
            *("batch_size", "learning_rate", "augmentation", "mixed_precision", "fft_size"),
            *("window_seconds", "focus_seconds", "windows", "deeper", "deeper_below"),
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

    def learn(self, job: Job) -> "Trained":
        trained = super().learn(job)
        if not self.settings.training.deeper:
            return trained
        from ehtnn_trainer.encoders.deep.nodes import with_deep_nodes

        return with_deep_nodes(trained, job.dataset, self.settings.training, job.scored)

    def suggestions(self, dataset: Dataset, manifest: Manifest, *, is_weak: bool) -> list[str]:
        if self.settings.training.teacher:
            return []
        if not dataset.mode.is_event:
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
