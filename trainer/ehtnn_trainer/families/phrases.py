"""The family for spoken labels: a node for each phrase, on the pretrained streaming trunk."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import log
from pathlib import Path
from statistics import fmean
from typing import Any

import ehtnn
from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import HELD_OUT_SCORES, PHRASE_ROOT, KeywordSettings, Manifest, Mode
from ehtnn.bundle.manifest_json import dump_manifest, rounded
from ehtnn.bundle.reader import MANIFEST_NAME, SHIPPED_TRUNK
from ehtnn.bundle.writer import write_bundle
from ehtnn.creating.advice import warnings_about
from ehtnn.creating.assembling import assemble
from ehtnn.creating.fitting.nodes import Node as PhraseNode
from ehtnn.creating.pretrained import Pretrained
from ehtnn.creating.vocabulary import FALSE_ACCEPTS_AN_HOUR, Vocabulary, fit_vocabulary
from ehtnn.tree import RESERVED_LABELS, SILENCE, UNKNOWN, Nested, Node
from ehtnn.writing import write_text
from ehtnn_exporter.options import BUNDLE_FOLDER
from ehtnn_trainer.augment.background import in_equal_chunks
from ehtnn_trainer.data.dataset import Dataset, Pool
from ehtnn_trainer.data.decoding import Recording
from ehtnn_trainer.data.label_kinds import Kind, share_of
from ehtnn_trainer.errors import RecipeError
from ehtnn_trainer.evaluation.clips import Evaluation, predict, roots_of
from ehtnn_trainer.families.base import Family
from ehtnn_trainer.training.job import Job
from ehtnn_trainer.trees.arrange import tree_for
from ehtnn_trainer.trees.user_tree import as_nested

_LEAST_SHARE = 0.9  # Of the labels. It can learn nothing else, but among many a few are misjudged.
_NEGATIVE_SECONDS = 4
_EFFORT = 2
_MOST_CLIPS_A_LABEL = 1_200

_log = logging.getLogger("ehtnn.trainer")


class Phrases(Family):
    name = "phrases"
    description = "a node for each spoken label, on the pretrained streaming trunk"
    reads = frozenset({"trunk"})

    def suits(self, pool: Pool) -> bool:
        if len(pool.columns) > 1 or self.settings.detection.mode not in (None, "events"):
            return False
        return share_of(Kind.PHRASE, pool.recordings) >= _LEAST_SHARE

    def check(self) -> None:
        self._pretrained  # noqa: B018  It raises for a folder that is no trunk.

    def mode(self, pool: Pool) -> Mode:
        detection = self.settings.detection
        if len(pool.columns) > 1 or detection.mode not in (None, "events"):
            raise RecipeError(
                "A model of phrases has one label column, and spots events. "
                "Remove the trunk or family setting, or else the mode or the other columns."
            )
        return replace(self._pretrained.model.manifest.mode, top=detection.top)

    def proposer(self, pool: Pool, mode: Mode) -> KeywordSettings:
        return self._pretrained.model.spotter.settings

    def segmented(self, pool: Pool) -> Pool:
        """Long negatives are cut up. None is set aside, since the trunk's own speech sets the thresholds."""
        chunks = (
            in_equal_chunks(item, _NEGATIVE_SECONDS) if item.label in RESERVED_LABELS else [item]
            for item in pool.recordings
        )
        return replace(pool, recordings=[chunk for each in chunks for chunk in each])

    def with_negatives(self, dataset: Dataset) -> Dataset:
        """The model rejects noise and other speech alike, so both are scored as `_unknown_`."""
        held_out = [
            replace(item, clip=item.clip.relabelled([UNKNOWN])) if item.label == SILENCE else item
            for item in dataset.split.held_out
        ]
        chunks = round(self._pretrained.hours * 3_600 / _NEGATIVE_SECONDS)
        split = replace(dataset.split, held_out=held_out)
        return replace(dataset, split=split, generated={UNKNOWN: max(1, chunks)})

    def rejects(self, dataset: Dataset) -> bool:
        return True

    def trees(self, dataset: Dataset) -> Mapping[str, Node]:
        """The root rejects, wherever a user's own tree puts the reserved labels."""
        ((column, counts),), wanted = dataset.counts.items(), self.settings.tree
        reserved = [UNKNOWN] if isinstance(wanted.tree, str) else Node.from_nested(wanted.tree).labels
        kept = {x: n for x, n in counts.items() if x not in RESERVED_LABELS}
        root = tree_for(kept | {x: 1 for x in RESERVED_LABELS if x in reserved}, wanted)
        (nested,) = _without(as_nested(root), RESERVED_LABELS)
        below = nested if isinstance(nested, str) else Node.from_nested(nested)
        return {column: Node(PHRASE_ROOT, (UNKNOWN, below))}

    def train(self, job: Job, run: Path) -> None:
        began, (root,) = time.process_time(), job.roots.values()
        by_label = defaultdict(list)
        for item in sorted(job.dataset.split.training, key=lambda item: item.digest):
            by_label[item.label].append(item)
        for label, items in by_label.items():
            if len(items) > _MOST_CLIPS_A_LABEL:
                _log.warning(
                    "Of the %d clips of %r, a sample of %d is used.", len(items), label, _MOST_CLIPS_A_LABEL
                )
        recordings = {x: _Samples(by_label[x][:_MOST_CLIPS_A_LABEL]) for x in sorted(by_label)}
        nodes = fit_vocabulary(
            self._pretrained,
            Vocabulary(recordings={**recordings}),
            self._rate,
            self.settings.training.seed,
            _EFFORT,
        )
        provenance = {**job.provenance, "training_seconds": round(time.process_time() - began, 1)}
        manifest, files = assemble(self._pretrained, nodes, root.children[1], provenance, job.formats)
        manifest = self._adjusted(manifest, nodes, job.dataset)
        write_bundle(manifest, files, run / BUNDLE_FOLDER, as_zip=False)
        _store_scores(manifest, job, run / BUNDLE_FOLDER)

    def suggestions(self, dataset: Dataset, manifest: Manifest, *, is_weak: bool) -> list[str]:
        assert isinstance(manifest.proposer, KeywordSettings)
        weak = (
            "Some labels are often missed. Record more of them, with one phrase and nothing else in a clip."
        )
        total = sum(manifest.detector.false_accepts_an_hour.values())
        over = f"Expect {total:.1f} false accepts an hour, over the {self._rate:g} aimed at."
        return [
            *[over] * (total > 1.2 * self._rate),
            *warnings_about(manifest.proposer.phrases),
            *[weak] * is_weak,
        ]

    def _adjusted(self, manifest: Manifest, nodes: Sequence[PhraseNode], dataset: Dataset) -> Manifest:
        """For `label_mix` and `min_confidence`, with the false accepts that they lead to."""
        given, (counts,) = self.settings.training.label_mix, dataset.counts.values()
        asked: Mapping[str, float] = {**counts, UNKNOWN: 1} if isinstance(given, str) else given
        weights = {label: asked.get(label, 1) for label in manifest.event_labels}
        # At a mean of 1 they decide among the labels, and leave the root where calibration put it.
        mean, unknown = fmean(weights.values()), asked.get(UNKNOWN, 1)
        manifest = manifest.with_label_mix({x: w / mean for x, w in weights.items()} | {UNKNOWN: unknown})
        least = self.settings.detection.min_confidence
        least = manifest.detector.threshold if least is None else least
        gate = manifest.decisions[PHRASE_ROOT].threshold or 0
        chance = min(max(least, gate), 1 - 1e-6)
        margin, rates = log(unknown * chance / (1 - chance)), Counter[str]()
        for node in nodes:
            rates[node.phrase.label] += node.tail.rate_at(node.phrase.threshold + margin)  # type: ignore[assignment]
        expected = {label: round(rate, 3) for label, rate in rates.items()}
        return replace(
            manifest, detector=replace(manifest.detector, threshold=least, false_accepts_an_hour=expected)
        )

    @property
    def _rate(self) -> float:
        """The false accepts an hour that all the labels share."""
        return self.settings.detection.false_accepts_an_hour or FALSE_ACCEPTS_AN_HOUR

    @cached_property
    def _pretrained(self) -> Pretrained:
        return Pretrained(Path(self.settings.training.trunk or SHIPPED_TRUNK))


@dataclass(frozen=True)
class _Samples(Sequence[Floats]):
    """Read as they are needed, since a corpus can be larger than memory."""

    recordings: Sequence[Recording]

    def __len__(self) -> int:
        return len(self.recordings)

    def __getitem__(self, index: Any) -> Any:
        found = self.recordings[index]
        return _Samples(found) if isinstance(found, Sequence) else found.samples()


def _without(nested: Nested, labels: Collection[str]) -> list[Nested]:
    """What is left of a tree, if anything is. A node that keeps one child gives way to it."""
    if isinstance(nested, str):
        return [] if nested in labels else [nested]
    children = [kept for child in nested for kept in _without(child, labels)]
    return [children] if len(children) > 1 else children


def _store_scores(manifest: Manifest, job: Job, bundle: Path) -> None:
    """`--confusion` searches for a tree by a model's held-out scores."""
    if job.scored:
        scores = job.scored.manifest.provenance[HELD_OUT_SCORES]
    elif held_out := job.dataset.split.held_out:
        model = ehtnn.load(bundle)
        outcomes = [predict(model, item.clip, item.samples()) for item in held_out]
        scores = rounded(asdict(Evaluation.of(outcomes, roots_of(model)).scores))
    else:
        return
    provenance = {**manifest.provenance, HELD_OUT_SCORES: scores}
    write_text(bundle / MANIFEST_NAME, dump_manifest(replace(manifest, provenance=provenance)))
