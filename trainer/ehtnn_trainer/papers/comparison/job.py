"""Training and scoring one system under one seed. Each job has a process of its own."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import ehtnn
from ehtnn.audio.samples import Floats
from ehtnn.inference.router import route
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FOLDER
from ehtnn_trainer.data.dataset import Dataset
from ehtnn_trainer.data.decoding import Recording, at_rate
from ehtnn_trainer.data.sources import Sources
from ehtnn_trainer.evaluation.clips import predict
from ehtnn_trainer.evaluation.outcomes import Outcome
from ehtnn_trainer.families.choice import family_of
from ehtnn_trainer.papers.comparison.folds import Fold
from ehtnn_trainer.papers.comparison.results import RESULT_FILE, Trial, write_csv
from ehtnn_trainer.papers.comparison.systems import System
from ehtnn_trainer.recipe import Recipe
from ehtnn_trainer.runs.pipeline import make_run
from ehtnn_trainer.runs.run_record import RunRecord

_TIMED_CLIPS = 40
_BLOCK = 500

Predict = Callable[[Sequence[Recording]], list[Outcome]]


@dataclass(frozen=True)
class Unlabelled:
    """A table to predict. A clip that cannot be used has no recording."""

    file_name: str
    rows: Sequence[tuple[str, Recording | None]]


@dataclass(frozen=True)
class Job:
    system: System
    fold: Fold
    recipe: Recipe
    sources: Sources
    folder: Path
    checkpoints: Path
    unlabelled: Unlabelled | None

    @property
    def is_done(self) -> bool:
        names = [RESULT_FILE, *([self.unlabelled.file_name] if self.unlabelled else [])]
        return all((self.folder / name).exists() for name in names)

    def run(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        dataset = self.fold.dataset(self.recipe)
        trial, predict_all = self._classical(dataset) if self.system.learner else self._network(dataset)
        if self.unlabelled:
            predictions = iter(predict_all([item for _, item in self.unlabelled.rows if item]))
            rows = [
                (name, next(predictions).prediction.label if item else "")
                for name, item in self.unlabelled.rows
            ]
            write_csv(self.folder / self.unlabelled.file_name, [("Id", "Predicted"), *rows])
        replace(trial, outcomes=self._by_column(predict_all(self.fold.test))).save(self.folder)

    def _network(self, dataset: Dataset) -> tuple[Trial, Predict]:
        if not all((self.folder / part).exists() for part in (BUNDLE_FOLDER, FLOAT_FOLDER)):
            family = family_of(self.recipe, self.fold.pool)
            record = RunRecord.of(self.sources, self.recipe, family.name, dataset)
            make_run(family, dataset, self.folder, record, self.checkpoints)
        model = ehtnn.load(self.folder / BUNDLE_FOLDER)
        roots, facts = (
            {name: tree.root for name, tree in model.manifest.trees.items()},
            model.manifest.provenance,
        )
        size = sum(file.stat().st_size for file in (self.folder / BUNDLE_FOLDER).glob("*.tflite"))
        trial = Trial(
            [], roots, dataset.counts, size, self.bundle_latency(), facts["training_seconds"], facts
        )
        return trial, lambda recordings: [predict(model, item.clip, item.samples()) for item in recordings]

    def _classical(self, dataset: Dataset) -> tuple[Trial, Predict]:
        fit = self.system.classical_learner()
        began = time.process_time()
        model = fit(dataset, self.recipe)
        seconds = time.process_time() - began

        def predict_all(recordings: Sequence[Recording]) -> Iterator[Outcome]:
            for at in range(0, len(recordings), _BLOCK):
                block = at_rate(recordings[at : at + _BLOCK], model.sample_rate)
                for item, logits in zip(block, model.all_logits(map(Recording.samples, block)), strict=True):
                    yield Outcome.of(item.clip, route(model.trees, logits.__getitem__), model.trees, logits)

        latency = _latency(model.classify, at_rate(self._timed_clips(), model.sample_rate))
        roots = {column: head.root for column, head in model.heads.items()}
        chosen = {column: head.settings for column, head in model.heads.items() if head.settings}
        trial = Trial([], roots, dataset.counts, model.size, latency, seconds, {"chosen": chosen})
        return trial, lambda recordings: list(predict_all(recordings))

    def bundle_latency(self) -> float:
        model = ehtnn.load(self.folder / BUNDLE_FOLDER)
        return _latency(partial(model.classify, sample_rate=model.sample_rate), self._timed_clips() * 5)

    def _timed_clips(self) -> list[Recording]:
        return self.fold.test[:: max(1, len(self.fold.test) // _TIMED_CLIPS)]

    def _by_column(self, outcomes: list[Outcome]) -> list[Outcome]:
        """A system that joins the columns is scored on each too, by the values that its answer joins."""
        names = self.fold.pool.columns
        if len(names) == len(outcomes[0].prediction.columns):
            return outcomes
        clips = {item.label: item.clip for item in self.fold.pool.recordings}

        def columns(label: str) -> dict[str, str]:
            return {name: clips[label].value(i) if label in clips else label for i, name in enumerate(names)}

        return [
            replace(o, prediction=o.prediction._replace(columns=columns(o.prediction.label)))
            for o in outcomes
        ]


def _latency(classify: Callable[[Floats], Any], recordings: Sequence[Recording]) -> float:
    """The median CPU time from one clip's samples to its label, on one thread."""
    from threadpoolctl import threadpool_limits

    times = []
    with threadpool_limits(1):
        for samples in [item.samples() for item in recordings]:
            began = time.thread_time()
            classify(samples)
            times.append(time.thread_time() - began)
    return median(times)
