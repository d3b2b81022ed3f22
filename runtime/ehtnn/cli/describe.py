"""A bundle in words, for `ehtnn inspect`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ehtnn.bundle.manifest import (
    LEARNING_CURVES,
    FromFrontEnd,
    KeywordSettings,
    Manifest,
    Phrase,
    RowSettings,
    VadSettings,
)
from ehtnn.text import draw_tree, printable, table
from ehtnn.tree import Node

_DEEPEST_INDENT = 16


def describe_bundle(manifest: Manifest, files: Mapping[str, Mapping[str, bytes]]) -> str:
    """`files` holds each stage's content in each format."""

    def describe(item: Node | str) -> str:
        if isinstance(item, str):
            return item
        decision = manifest.decisions[item.name]
        stage = manifest.stages[decision.stage]
        reads = stage.input.frontend if isinstance(stage.input, FromFrontEnd) else stage.input.stage
        facts = [f"reads {reads}", "/".join(dict.fromkeys(file.precision for file in stage.files.values()))]
        facts = ["reads the phrases' scores"] if manifest.spots_phrases else facts
        if decision.threshold is not None:
            facts.append(f"gate at {decision.threshold:g}")
        return f"[{item.name}] {', '.join(filter(None, facts))}"

    mode = manifest.mode
    lines = [f"Classifies {mode.kind}, in windows of {mode.window_seconds:g} s at {manifest.sample_rate} Hz."]
    detector, proposer = manifest.detector, manifest.proposer
    if isinstance(proposer, KeywordSettings):
        lines.append(
            f"Clips and streams are searched for phrases, on a trunk with {len(proposer.phones)} phones."
        )
        if proposer.base:
            lines.append(f"Its labels that have no phrase come from the model in {proposer.base.path}.")
    if isinstance(proposer, RowSettings):
        lines.append(printable(f"Streams are labelled row by row, by the deep stage {proposer.stage}."))
    lines.append(f"A stream reports a label at a confidence of {detector.threshold:g} or more.")
    if mode.unsure_below:
        lines.append(f"Below {mode.unsure_below:g} it says that it is unsure.")
    if isinstance(proposer, VadSettings) and proposer.immediate_confidence > detector.threshold:
        lines.append(f"Below {proposer.immediate_confidence:g} it waits, and needs no other speech nearby.")
    for hub in filter(None, (stage.hub for stage in manifest.stages.values())):
        lines.append(printable(f"Its encoder is from {hub.name}, revision {hub.revision[:12]}."))
    for name, contents in files.items():
        deep = sum(len(contents[stage]) for stage in manifest.deep_stages)
        total = f"{printable(name)}: {sum(map(len, contents.values())) / 1000:.0f} kB of model files"
        lines.append(total + f", of which {deep / 1000:.0f} kB are deep stages" * bool(deep))
    if isinstance(proposer, KeywordSettings) and proposer.phrases:
        lines += ["", phrase_table(proposer.phrases, detector.false_accepts_an_hour)]
    for column, tree in manifest.trees.items():
        root = tree.root
        size = f"labels {len(root.labels)}, nodes {len(tree.decisions)}, height {root.height}"
        lines += ["", f"Tree for {column!r}: {size}", draw_tree(root, describe)]
        if deeper := tree.deeper:
            lines.append(printable(f"Below a confidence of {deeper.below:g}, [{deeper.name}] decides again."))
        uneven = [f"{label} {weight:g}" for label, weight in tree.label_mix.items() if weight != 1]
        lines.append(
            printable(f"Label mix in use: {', '.join([*uneven, 'others 1']) if uneven else 'equal'}")
        )
    return "\n".join([*lines, "", *map(printable, _facts(manifest.provenance))])


def phrase_table(phrases: Sequence[Phrase], false_accepts: Mapping[str, float]) -> str:
    """A row for each label, with its expected false accepts an hour and each of its pronunciations."""
    by_label: dict[str, list[Phrase]] = {}
    for phrase in phrases:
        by_label.setdefault(phrase.label, []).append(phrase)
    rates = [[x, f"{false_accepts[x]:.2g}" if x in false_accepts else "unknown"] for x in by_label]
    said = [
        " | ".join(" ".join(x.phones) + " (between pauses)" * x.needs_pause for x in each)
        for each in by_label.values()
    ]
    starts = table([["Label", "False accepts an hour"], *rates]).splitlines()
    return "\n".join(f"{x}  {printable(y)}" for x, y in zip(starts, ["Phones", *said], strict=True))


def _facts(record: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    """The provenance, without its tables by class and by node."""
    for key, value in record.items():
        if key == LEARNING_CURVES or value in ({}, []):
            continue
        if len(indent) > _DEEPEST_INDENT:
            return
        if not isinstance(value, dict):
            text = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
            yield f"{indent}{key}: {text}"
        elif not indent or not all(isinstance(item, dict) for item in value.values()):
            yield f"{indent}{key}:"
            yield from _facts(value, indent + "  ")
