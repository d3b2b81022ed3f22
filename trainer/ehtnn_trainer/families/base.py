"""The interface of a family of model: a dataset and settings in, a finished bundle out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from ehtnn.bundle.manifest import Manifest, Mode, ProposerSettings
from ehtnn.tree import Node
from ehtnn_trainer.augment.background import in_chunks, set_speech_aside
from ehtnn_trainer.data.dataset import Dataset, Pool
from ehtnn_trainer.data.windowing import Windowing, choose_mode, choose_vad
from ehtnn_trainer.settings import Settings
from ehtnn_trainer.training.job import Job
from ehtnn_trainer.trees.arrange import trees_for


class Family(ABC):
    """One instance serves one run. The pipeline calls its methods in the order in which they stand here.

    A subclass's module imports no framework, since choosing a family imports them all.
    """

    name: ClassVar[str]
    """Stored in the run's record, so that an update keeps the family."""
    description: ClassVar[str]
    """Completes "This run trains ..."."""
    reads: ClassVar[frozenset[str]]
    """Which of `choice.OPTIONAL` it uses. It is not chosen if the user gives any of the others."""
    windowing: ClassVar[Windowing] = Windowing()

    def __init__(self, settings: Settings, *, own_network: bool = False) -> None:
        self.settings, self.own_network = settings, own_network

    def suits(self, pool: Pool) -> bool:
        """Whether it is the right default for these decoded clips."""
        return True

    def check(self) -> None:  # noqa: B027
        """Get ready to train, or raise `EhtnnError` if something that it needs is missing."""

    def mode(self, pool: Pool) -> Mode:
        """How the model windows audio."""
        settings = self.settings
        return choose_mode(
            pool.recordings, len(pool.columns), settings.data.column_mode, settings.detection, self.windowing
        )

    def proposer(self, pool: Pool, mode: Mode) -> ProposerSettings:
        """How a stream finds the spans to classify."""
        return choose_vad(pool.recordings, mode)

    def segmented(self, pool: Pool) -> Pool:
        """Before the split: long negatives cut into examples, and some speech set aside for thresholds."""
        mode = self.mode(pool)
        vad = choose_vad(pool.recordings, mode)
        recordings, aside = set_speech_aside(pool.recordings, mode)
        return replace(pool, recordings=in_chunks(recordings, mode, vad), calibration_negatives=aside)

    def with_negatives(self, dataset: Dataset) -> Dataset:
        """After the split: with any training clips that the family appends, counted in `Dataset.added`."""
        return dataset

    def rejects(self, dataset: Dataset) -> bool:
        """Whether the model rejects other audio even if the dataset has no `_unknown_` clips."""
        return False

    def trees(self, dataset: Dataset) -> Mapping[str, Node]:
        """One for each label column."""
        return trees_for(dataset.counts, self.settings.tree)

    @abstractmethod
    def train(self, job: Job, run: Path) -> None:
        """Write a calibrated bundle to `run`/model, and any float networks to `run`/float.

        `run` is a new, empty folder. The manifest's provenance holds `job.provenance`, "training_seconds",
        and any history as `LEARNING_CURVES`. For a refit this is called a second time, with `job.scored`.
        """

    def suggestions(self, dataset: Dataset, manifest: Manifest, *, is_weak: bool) -> list[str]:
        """Short closing notes on what might give a better model. `is_weak` is for a low held-out recall."""
        return []
