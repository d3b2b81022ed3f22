"""What the families have in common whose networks Keras trains and the exporter converts."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ehtnn_exporter.environment import require_keras
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER
from ehtnn_trainer.augment.negatives import default_negatives
from ehtnn_trainer.calibration.thresholds import calibrate_run
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.encoders.checkpoint import find_unless_trunk
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.training.job import Job

if TYPE_CHECKING:
    from ehtnn_exporter.trained import Trained
    from ehtnn_trainer.training.fitted import Fitted


class KerasFamily(Family):
    """A subclass fits the networks. Calibration, the float model and export are common."""

    def check(self) -> None:
        require_keras("Training")
        training = self.settings.training
        for name in filter(None, (training.encoder, training.teacher, training.deeper)):
            find_unless_trunk(name)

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
        if training.from_scratch or not dataset.mode.is_event:
            return dataset
        added = default_negatives(split.training, dataset.mode, training.seed)[::step]
        return replace(dataset, split=replace(split, training=split.training + added), added=len(added))
