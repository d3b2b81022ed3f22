"""A manifest to and from JSON. The published schema checks shapes; this checks the references."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from functools import cache
from math import isfinite
from pathlib import Path
from typing import Any, TypeVar, cast

import fastjsonschema

from ehtnn.bundle.manifest import (
    PHRASE_ROOT,
    PROPOSER_SETTINGS,
    DataFile,
    Decision,
    DeepNode,
    DetectorSettings,
    FromFrontEnd,
    FromStage,
    Hub,
    KeywordSettings,
    LabelTree,
    Manifest,
    Mode,
    Phrase,
    ProposerSettings,
    RowSettings,
    SelfTest,
    Stage,
    StageFile,
)
from ehtnn.errors import BundleError
from ehtnn.frontend import FrontEnd
from ehtnn.tree import Node

FORMAT_VERSION = 2
SCHEMA_PATH = Path(__file__).with_name("manifest.schema.json")
MAX_DEPTH = 100
_MAX_HOPS = 20
_MAX_WINDOW_SAMPLES, _MAX_WINDOW_FRAMES = 1_000_000, 10_000

Record = TypeVar("Record")


def dump_manifest(manifest: Manifest) -> str:
    document = {
        "format_version": FORMAT_VERSION,
        "mode": _present(manifest.mode),
        "proposer": {"kind": manifest.proposer.kind, **_present(manifest.proposer)},
        "detector": asdict(manifest.detector),
        "frontends": {name: asdict(frontend) for name, frontend in manifest.frontends.items()},
        "stages": {name: _present(stage) for name, stage in manifest.stages.items()},
        "trees": {name: _dump_tree(tree) for name, tree in manifest.trees.items()},
        "self_test": asdict(manifest.self_test),
        "provenance": manifest.provenance,
    }
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def rounded(value: Any) -> Any:
    """JSON-like data with its floats cut to four decimals, to keep a manifest small and readable."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [rounded(item) for item in value]
    return round(value, 4) if isinstance(value, float) else value


def _present(record: Any) -> dict[str, Any]:
    return {key: value for key, value in asdict(record).items() if value is not None}


def _dump_tree(tree: LabelTree) -> dict[str, Any]:
    nodes = {
        node.name: {
            "children": [{"label": c} if isinstance(c, str) else {"node": c.name} for c in node.children],
            "rule": "best" if tree.decisions[node.name].threshold is None else "gate",
            **_present(tree.decisions[node.name]),
        }
        for node in tree.root.walk()
    }
    deeper = {"deeper": asdict(tree.deeper)} if tree.deeper else {}
    return {
        "root": tree.root.name,
        "label_mix": tree.label_mix,
        "revisit_below": tree.revisit_below,
        "nodes": nodes,
        **deeper,
    }


def parse_manifest(text: bytes | str) -> Manifest:
    try:
        document = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise BundleError(f"the manifest is not valid JSON ({error})") from error
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BundleError(
            f"it is in format {version}, and this release reads up to {FORMAT_VERSION}", "Upgrade ehtnn."
        )
    try:
        _validator()(document)
    except fastjsonschema.JsonSchemaValueException as error:
        raise BundleError(error.message.replace("data", "manifest", 1)) from error
    if document["format_version"] == 1:
        document |= _format_2_records(document["mode"])
    test = document["self_test"]
    manifest = Manifest(
        frontends={name: _record(FrontEnd, item) for name, item in document["frontends"].items()},
        stages={name: _parse_stage(item) for name, item in document["stages"].items()},
        trees={name: _parse_tree(item) for name, item in document["trees"].items()},
        mode=_record(Mode, document["mode"]),
        proposer=_parse_proposer(document["proposer"]),
        detector=_record(DetectorSettings, document["detector"]),
        self_test=SelfTest(
            tuple(map(tuple, test["sweeps"])),
            test["tolerance"],
            test["logits"],
            tuple(test.get("posteriors", ())),
        ),
        provenance=document["provenance"],
    )
    _check_references(manifest)
    return manifest


@cache
def _validator() -> Callable[[Any], Any]:
    # Detailed exceptions copy the schema into the generated code, which then takes far longer to compile.
    return fastjsonschema.compile(json.loads(SCHEMA_PATH.read_bytes()), detailed_exceptions=False)


def _format_2_records(mode: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 kept a stream's settings in its mode, where `sure_confidence` had a meaning for each kind."""
    sure, is_events = mode.get("sure_confidence", 0.0), mode["kind"] == "events"
    return {
        "mode": {
            **mode,
            "unsure_below": 0.0 if is_events else sure,
            "speech_only": not is_events and bool(mode.get("min_speech_seconds")),
        },
        "proposer": {**mode, "kind": "vad", "immediate_confidence": sure if is_events else 0.0},
        "detector": {"threshold": mode["min_confidence"]},
    }


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number")
    return number


def _record(kind: type[Record], item: Mapping[str, Any]) -> Record:
    """Unknown keys are skipped, and whole numbers that were written as 400.0 become integers."""
    types = {field.name: field.type for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{key: int(item[key]) if types[key] is int else item[key] for key in types if key in item})


def _parse_stage(item: Mapping[str, Any]) -> Stage:
    source = item["input"]
    return Stage(
        input=_record(FromFrontEnd, source) if "frontend" in source else _record(FromStage, source),
        outputs=tuple(item["outputs"]),
        files={name: _record(StageFile, file) for name, file in item["files"].items()},
        hub=_record(Hub, item["hub"]) if "hub" in item else None,
        state=int(item["state"]) if "state" in item else None,
        shipped=item.get("shipped") or None,
    )


def _parse_proposer(item: Mapping[str, Any]) -> ProposerSettings:
    if item["kind"] != KeywordSettings.kind:
        return _record(PROPOSER_SETTINGS[item["kind"]], item)
    phrases = (_record(Phrase, {**phrase, "phones": tuple(phrase["phones"])}) for phrase in item["phrases"])
    files = {key: _record(DataFile, item[key]) for key in ("arrays", "base") if key in item}
    names = {key: tuple(item.get(key, ())) for key in ("phones", "intents")}
    return _record(KeywordSettings, {**item, **names, **files, "phrases": tuple(phrases)})


def _parse_tree(item: Mapping[str, Any]) -> LabelTree:
    decisions: dict[str, Decision] = {}

    def build(name: str, depth: int) -> Node:
        _require(name in item["nodes"], f"node {name!r} is named but not defined")
        _require(name not in decisions, f"node {name!r} is reached twice, so the nodes form no tree")
        _require(depth <= MAX_DEPTH, f"a tree is over {MAX_DEPTH} nodes deep")
        node = item["nodes"][name]
        _require(len(node["offsets"]) == len(node["children"]), f"node {name!r} needs an offset a child")
        threshold = node["threshold"] if node["rule"] == "gate" else None
        decisions[name] = Decision(
            node["stage"], node["output"], tuple(node["offsets"]), node["temperature"], threshold
        )
        children = (c["label"] if "label" in c else build(c["node"], depth + 1) for c in node["children"])
        return Node(name, tuple(children))

    root = build(item["root"], 1)
    _require(len(decisions) == len(item["nodes"]), "a tree has nodes that its root does not reach")
    _require(set(item["label_mix"]) == set(root.labels), "a label mix does not match its tree's labels")
    deeper = _parse_deep_node(item["deeper"], root) if "deeper" in item else None
    return LabelTree(root, decisions, item["label_mix"], deeper, item.get("revisit_below", 0.0))


def _parse_deep_node(item: Mapping[str, Any], root: Node) -> DeepNode:
    node = _record(DeepNode, {**item, "labels": tuple(item["labels"]), "offsets": tuple(item["offsets"])})
    _require(
        tuple(sorted(node.labels)) == root.labels and len(node.offsets) == len(node.labels),
        f"node {node.name!r} needs each of its tree's labels, and an offset for each",
    )
    return node


def _check_references(manifest: Manifest) -> None:
    _require(
        manifest.window_size <= _MAX_WINDOW_SAMPLES, f"a window has over {_MAX_WINDOW_SAMPLES:,} samples"
    )
    is_sliding = manifest.proposer.kind == "sliding"
    _require(is_sliding == (manifest.mode.kind == "sounds"), "sounds and the sliding proposer go together")
    _require(
        not is_sliding or manifest.window_size / _MAX_HOPS <= manifest.hop_size <= manifest.window_size,
        f"a window must be from 1 to {_MAX_HOPS} hops long",
    )
    for name, frontend in manifest.frontends.items():
        _require(
            frontend.frame_count(manifest.window_size) <= _MAX_WINDOW_FRAMES,
            f"front end {name!r} makes over {_MAX_WINDOW_FRAMES:,} frames of a window",
        )
        _require(frontend.sample_rate == manifest.sample_rate, "the front ends differ in sample rate")
        _require(
            frontend.min_hz < frontend.max_hz <= frontend.sample_rate / 2,
            f"front end {name!r} needs min_hz < max_hz <= half its sample rate",
        )
    for name in manifest.stages:
        _check_source(manifest, name)
    node_count = sum(len(tree.decisions) + bool(tree.deeper) for tree in manifest.trees.values())
    _require(node_count == len(manifest.all_nodes), "two trees use the same node name")
    for name, node in manifest.all_nodes.items():
        _check_output(manifest, node, f"node {name!r}")
    if isinstance(manifest.proposer, KeywordSettings):
        _check_keywords(manifest, manifest.proposer)
        return
    stateful = {name for name, stage in manifest.stages.items() if stage.state}
    _require(
        stateful <= manifest.deep_stages,
        "a stage has a state, which only a keyword search or a deep stage keeps",
    )
    if isinstance(manifest.proposer, RowSettings):
        name = manifest.proposer.stage
        _require(
            name in stateful and len(manifest.trees) == 1, "rows need one tree, and a deep stage with a state"
        )
        source = manifest.stages[name].input
        _require(
            isinstance(source, FromStage) and source.stage in stateful, f"stage {name!r} must read a trunk"
        )
        _check_trunk(manifest, cast("FromStage", source).stage)


def _check_trunk(manifest: Manifest, stage: str) -> None:
    source = manifest.stages[stage].input
    frontend = manifest.frontends[source.frontend] if isinstance(source, FromFrontEnd) else None
    _require(
        frontend is not None
        and frontend.padding == "none"
        and frontend.sample_rate <= 48_000
        and frontend.sample_rate / 200 <= frontend.hop_size <= frontend.sample_rate / 50
        and frontend.hop_size <= frontend.fft_size <= 8 * frontend.hop_size,
        "the trunk's front end needs no padding, up to 48 kHz, hops of 5 to 20 ms and frames of 1 to 8 hops",
    )


def _check_keywords(manifest: Manifest, proposer: KeywordSettings) -> None:
    stateful = [name for name, stage in manifest.stages.items() if stage.state]
    _require(stateful == [proposer.stage], "the keyword search's trunk must be the one stage with a state")
    _check_trunk(manifest, proposer.stage)
    readers = {decision.stage for decision in manifest.decisions.values()}
    _require(
        readers == {proposer.stage} and len(manifest.trees) == 1 and not manifest.deep_nodes,
        "a keyword search needs one tree, of one kind of node",
    )
    labels, (tree,) = set(manifest.event_labels), manifest.trees.values()
    is_gated = tree.root.name == PHRASE_ROOT and len(tree.root.children) == 2
    _require(is_gated, f"the root must be {PHRASE_ROOT!r}, with two children")
    _require(set(proposer.intents) <= labels, "an intent is no label of the keyword search's tree")
    for phrase in proposer.phrases:
        _require(phrase.label in labels, f"the phrase {phrase.label!r} is no label of the tree")
        _require(
            set(phrase.phones) <= set(proposer.phones), f"{phrase.label!r} has a phone that the trunk lacks"
        )


def _check_source(manifest: Manifest, name: str) -> None:
    """Follow a stage's inputs back to a front end."""
    for _ in range(MAX_DEPTH):
        source = manifest.stages[name].input
        if isinstance(source, FromFrontEnd):
            _require(source.frontend in manifest.frontends, f"stage {name!r} reads an unknown front end")
            _require(source.min_frames <= source.max_frames, f"stage {name!r} has min_frames > max_frames")
            return
        _check_output(manifest, source, f"stage {name!r}")
        name = source.stage
    raise BundleError(f"stage {name!r} is in a cycle, or in a chain of over {MAX_DEPTH} stages")


def _check_output(manifest: Manifest, wanted: FromStage | Decision | DeepNode, reader: str) -> None:
    stage = manifest.stages.get(wanted.stage)
    _require(
        stage is not None and wanted.output in stage.outputs,
        f"{reader} reads output {wanted.output!r} of stage {wanted.stage!r}, which does not exist",
    )


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise BundleError(problem)
