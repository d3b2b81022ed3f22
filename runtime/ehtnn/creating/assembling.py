"""Fitted nodes and the trunk, as the manifest and files of a bundle."""

import hashlib
import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import exp
from typing import Any, NamedTuple

import numpy as np

from ehtnn.bundle.manifest import DataFile, DetectorSettings, Manifest
from ehtnn.creating.fitting.nodes import Node
from ehtnn.creating.pretrained import Pretrained
from ehtnn.spotting.sentences import Sentences
from ehtnn.spotting.spotter import LOWEST_GATE, phrase_tree
from ehtnn.tree import Node as TreeNode

_ARRAYS_NAME, _BASE_NAME = "arrays.npz", "base.zip"
_RESCORE_WITHIN = 3.5  # Over twice the spread of one sound's scores.
_CLIP_FALSE_ACCEPTS = 30.0
"""An hour. A clip is far likelier to hold a label than a stream's span is, so the root asks less of it."""


class Networks(NamedTuple):
    """A model of networks that phrases are added to. It is kept whole, inside the new bundle."""

    manifest: Manifest
    zipped: bytes


def assemble(
    pretrained: Pretrained,
    nodes: Sequence[Node],
    labels: TreeNode | str,
    provenance: Mapping[str, Any],
    formats: Sequence[str] = (),
    sentences: Sentences | None = None,
    networks: Networks | None = None,
) -> tuple[Manifest, dict[str, bytes]]:
    """`labels` is the tree below the root. With no `formats`, the bundle has all of the trunk's."""
    base, settings = pretrained.model.manifest, pretrained.model.spotter.settings
    formats, stage = formats or base.formats, base.stages[settings.stage]
    arrays: dict[str, Any] = {f"phrase{number}": node.weights for number, node in enumerate(nodes)}
    arrays |= {f"template{at}": node.template for at, node in enumerate(nodes) if node.template is not None}
    arrays |= sentences.to_arrays() if sentences else {}
    np.savez_compressed(content := io.BytesIO(), **arrays)
    files, rates, thresholds = {_ARRAYS_NAME: content.getvalue()}, Counter[str](), {}
    if networks:
        files[_BASE_NAME], detector = networks.zipped, networks.manifest.detector
        formats = [name for name in formats if name in networks.manifest.formats]
        thresholds = {label: detector.threshold_of(label) for label in networks.manifest.event_labels}
        rates.update(detector.false_accepts_an_hour)
    named = {name: DataFile(name, hashlib.sha256(each).hexdigest()) for name, each in files.items()}
    for node in nodes:
        rates[node.phrase.label] += node.tail.rate_at(node.phrase.threshold)  # type: ignore[assignment]
    margins = [
        node.tail.threshold(_CLIP_FALSE_ACCEPTS / len(nodes)) - node.phrase.threshold for node in nodes
    ]
    gate = min(LOWEST_GATE, exp(max(-12.0, float(np.median(margins or [0])))))
    if sentences:
        wait = sentences.settings.endpoint_frames
        settings = replace(settings, intents=sentences.grammar.labels, sentence_wait_rows=wait)
    manifest = replace(
        base,
        stages={settings.stage: replace(stage, files={name: stage.files[name] for name in formats})},
        trees={"label": phrase_tree(labels, settings.stage, float(f"{gate:.3g}"))},
        proposer=replace(
            settings,
            phrases=tuple(node.phrase for node in nodes),
            arrays=named[_ARRAYS_NAME],
            rescore_within=_RESCORE_WITHIN,
            base=named.get(_BASE_NAME),
        ),
        detector=DetectorSettings(
            0.5, thresholds, false_accepts_an_hour={x: round(rate, 3) for x, rate in rates.items()}
        ),
        provenance={**provenance, "trunk": base.provenance.get("trunk", {})},
    )
    return manifest, {**pretrained.files(formats), **files}
