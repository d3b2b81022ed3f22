"""What a bundle describes: front ends and stages compute, trees decide, a proposer and a detector listen."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from math import log
from numbers import Real
from typing import Any, ClassVar, Literal, TypeAlias

from ehtnn.errors import UsageError, nearest
from ehtnn.frontend import FrontEnd
from ehtnn.text import label_key
from ehtnn.tree import RESERVED_LABELS, Node

HELD_OUT_SCORES = "held_out_float"
"""A key of the provenance. The scores are true only of the label mix that they were measured under."""
LEARNING_CURVES = "learning_curves"
"""Another. For each network that was trained, rows of step, training loss and held-out accuracy."""
PHRASE_ROOT = "phrase"
"""The node that accepts or rejects a keyword search's candidate. Those below it pick the label."""


@dataclass(frozen=True)
class FromFrontEnd:
    """A stage's input is a spectrogram, padded or cut to a number of frames in this range."""

    frontend: str
    min_frames: int
    max_frames: int


@dataclass(frozen=True)
class FromStage:
    stage: str
    output: str


@dataclass(frozen=True)
class StageFile:
    path: str
    sha256: str
    precision: str


@dataclass(frozen=True)
class Hub:
    """Where a stage's weights come from, when they are somebody else's."""

    name: str
    revision: str


@dataclass(frozen=True)
class Stage:
    input: FromFrontEnd | FromStage
    outputs: tuple[str, ...]
    files: Mapping[str, StageFile] = field(default_factory=dict)
    hub: Hub | None = None
    state: int | None = None
    """For a causal network: the size of a second input, which it returns changed as its last output."""
    shipped: bool | None = None
    """Its files are those of ehtnn's own trunk, which the bundle does not repeat."""


@dataclass(frozen=True)
class Decision:
    """How a node turns a stage's logits into a child: softmax((logits + offsets) / temperature)."""

    stage: str
    output: str
    offsets: tuple[float, ...]
    temperature: float = 1.0
    threshold: float | None = None
    """Set for a gate, which takes its second child when that has at least this probability."""


@dataclass(frozen=True)
class DeepNode:
    """A larger network, which decides again among all of a tree's labels when the tree is unsure."""

    name: str
    stage: str
    output: str
    labels: tuple[str, ...]
    """In the order of its logits and its offsets."""
    offsets: tuple[float, ...]
    below: float
    """It runs if the route's confidence is less than this."""
    share: float = 0.0
    """The weight of the tree's own log probabilities. Its logits get the rest."""
    temperature: float = 1.0


@dataclass(frozen=True)
class LabelTree:
    """The tree for one label column."""

    root: Node
    decisions: Mapping[str, Decision]
    label_mix: Mapping[str, float]
    """The relative frequency of each label that the offsets assume."""
    deeper: DeepNode | None = None
    revisit_below: float = 0.0
    """A route with less confidence than this is a close call, and gives way to a likelier leaf."""

    @cached_property
    def uncalibrated(self) -> "LabelTree":
        """With the probabilities that were trained. A gate keeps the temperature of its threshold."""
        decisions = {
            name: replace(decision, temperature=1.0) if decision.threshold is None else decision
            for name, decision in self.decisions.items()
        }
        return replace(self, decisions=decisions)

    def with_label_mix(self, weights: Mapping[str, float]) -> "LabelTree":
        """The same tree, expecting labels in these proportions. A label that is left out weighs 1."""
        mix = {label: weights.get(label, 1.0) for label in self.root.labels}
        if not all(isinstance(weight, Real) and 1e-12 <= float(weight) <= 1e12 for weight in mix.values()):
            raise UsageError("Every weight in a label mix must be a number above zero, from 1e-12 to 1e12.")
        old, new = self.root.branch_weights(self.label_mix), self.root.branch_weights(mix)
        decisions = {
            name: replace(
                decision,
                offsets=tuple(
                    offset + log(wanted / assumed)
                    for offset, wanted, assumed in zip(decision.offsets, new[name], old[name], strict=True)
                ),
            )
            for name, decision in self.decisions.items()
        }
        if deeper := self.deeper:
            pairs = zip(deeper.offsets, deeper.labels, strict=True)
            deeper = replace(deeper, offsets=tuple(x + log(mix[y] / self.label_mix[y]) for x, y in pairs))
        return replace(self, decisions=decisions, label_mix=mix, deeper=deeper)


@dataclass(frozen=True)
class Mode:
    """What a model labels, and in which windows. `inference/windows.py` is the policy that applies it."""

    kind: Literal["events", "utterances", "sounds"]
    window_seconds: float
    _: KW_ONLY
    pooling: Literal["mean", "max"] | None = None
    windows: Literal["speech", "trimmed", "first", "parts"] = "speech"
    """Windows lie over the speech, or also end with it; or one opens the clip; or each tree has a part."""
    unsure_below: float = 0.0
    """A prediction with less confidence than this is marked as unsure."""
    min_speech_seconds: float = 0.0
    """A prediction from less speech than this is marked so, and a stream does not report it."""
    speech_only: bool = False
    """Audio in which the pretrained trunk finds no speech is silence, and runs no node."""
    focus_seconds: float | None = None
    """An event's window is cropped to this length, around its energy."""
    top: int = 0
    """How many labels are ranked unless the caller says."""

    @property
    def is_event(self) -> bool:
        """Whether a label is a word or phrase that fits in one window, so that longer speech is not one."""
        return self.kind == "events"

    @property
    def is_centred_event(self) -> bool:
        """Whether that window is centred on the speech and not trimmed, so that it can be shifted."""
        return self.is_event and self.windows == "speech"

    @property
    def has_duration(self) -> bool:
        """Whether a label goes on for as long as it does, as a sound does, and so has an ending."""
        return self.kind == "sounds"

    @property
    def cuts_columns(self) -> bool:
        """Whether a clip is cut at its pauses, into one part for each label column."""
        return self.windows == "parts"


@dataclass(frozen=True)
class VadSettings:
    """The proposer that offers the speech between pauses."""

    kind: ClassVar[str] = "vad"
    pause_seconds: float = 0.2
    """A segment ends at a pause this long."""
    immediate_confidence: float = 0.0
    """With less, a label is reported only if no background speech is near it. Zero turns that off."""


@dataclass(frozen=True)
class Phrase:
    """One pronunciation of a label. The weights of its node are the array "phrase<i>"."""

    label: str
    phones: tuple[str, ...]
    floor: float
    """The keyword search offers a span whose score reaches this."""
    threshold: float
    """The node's score at which the root gives even odds."""
    wait_rows: int = 1
    """How long after its last phone it is decided, for its context and its rivals to be seen."""
    needs_pause: bool = False
    """It also occurs in conversation, so it counts only if the near talker says nothing around it."""


@dataclass(frozen=True)
class DataFile:
    path: str
    sha256: str


@dataclass(frozen=True)
class KeywordSettings:
    """The proposer that offers spans whose phones match, on a streaming trunk."""

    kind: ClassVar[str] = "keywords"
    stage: str
    phones: tuple[str, ...]
    """The trunk's classes after the blank."""
    phrases: tuple[Phrase, ...] = ()
    arrays: DataFile | None = None
    intents: tuple[str, ...] = ()
    """The labels of the grammar among the arrays, if there is one."""
    sentence_wait_rows: int = 9
    """The pause that ends a sentence."""
    rescore_within: float = 0.0
    """A stream scores a candidate again if it is this near its threshold, which was set for that."""
    base: DataFile | None = None
    """A zipped bundle of networks that the phrases were added to. It gives the tree's other labels."""


@dataclass(frozen=True)
class SlidingSettings:
    """The proposer for sounds, which offers a window at every hop."""

    kind: ClassVar[str] = "sliding"
    hop_seconds: float = 0.25
    decay: float = 0.75
    """The share of a label's evidence that outlasts a hop."""


@dataclass(frozen=True)
class RowSettings:
    """The proposer whose deep `stage` labels every row of a streaming trunk.

    The last two settings are those of the VAD proposer, which takes its place without the deep stages.
    """

    kind: ClassVar[str] = "rows"
    stage: str
    penalty: float = 0.0
    """Taken from the logits of the labels that are reported, to set the rate of false accepts."""
    tree_weight: float = 0.0
    """How far the tree's opinion of a candidate's audio moves those logits."""
    pause_seconds: float = VadSettings.pause_seconds
    immediate_confidence: float = VadSettings.immediate_confidence


ProposerSettings: TypeAlias = KeywordSettings | VadSettings | SlidingSettings | RowSettings
PROPOSER_SETTINGS: Mapping[str, type[ProposerSettings]] = {
    KeywordSettings.kind: KeywordSettings,
    VadSettings.kind: VadSettings,
    SlidingSettings.kind: SlidingSettings,
    RowSettings.kind: RowSettings,
}


@dataclass(frozen=True)
class DetectorSettings:
    threshold: float = 0.0
    """The confidence at which a stream reports a label that has no threshold of its own."""
    label_thresholds: Mapping[str, float] = field(default_factory=dict)
    refractory_seconds: float = 0.5
    """After an event, its label is not reported for a span that ends within this long of it.

    A sound lasts until it has paused for this long.
    """
    false_accepts_an_hour: Mapping[str, float] = field(default_factory=dict)
    """The expected rate at the stored thresholds, for the labels whose rate was measured."""

    def threshold_of(self, label: str) -> float:
        return self.label_thresholds.get(label, self.threshold)


@dataclass(frozen=True)
class SelfTest:
    """A synthetic sound, and each node's logits for it in each format."""

    sweeps: tuple[tuple[float, ...], ...] = (
        (140, 110, 0.1),
        (280, 220, 0.1),
        (700, 440, 0.1),
        (1100, 1900, 0.05),
        (1900, 1500, 0.02),
    )
    tolerance: float = 0.0
    logits: Mapping[str, Mapping[str, list[float]]] = field(default_factory=dict)
    posteriors: tuple[float, ...] = ()
    """With a trunk: the mean of each of its log posteriors over one second of that sound."""


@dataclass(frozen=True)
class Manifest:
    frontends: Mapping[str, FrontEnd]
    stages: Mapping[str, Stage]
    trees: Mapping[str, LabelTree]
    mode: Mode
    proposer: ProposerSettings = VadSettings()
    detector: DetectorSettings = DetectorSettings()
    self_test: SelfTest = SelfTest()
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def sample_rate(self) -> int:
        return next(iter(self.frontends.values())).sample_rate

    @cached_property
    def window_size(self) -> int:
        return round(self.mode.window_seconds * self.sample_rate)

    @cached_property
    def hop_size(self) -> int:
        """Of a model of sounds."""
        assert isinstance(self.proposer, SlidingSettings)
        return round(self.proposer.hop_seconds * self.sample_rate)

    @cached_property
    def focus_size(self) -> int:
        return round((self.mode.focus_seconds or 0) * self.sample_rate)

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """Every tree's nodes, by name."""
        return {name: decision for tree in self.trees.values() for name, decision in tree.decisions.items()}

    @cached_property
    def deep_nodes(self) -> dict[str, DeepNode]:
        return {tree.deeper.name: tree.deeper for tree in self.trees.values() if tree.deeper}

    @cached_property
    def all_nodes(self) -> dict[str, Decision | DeepNode]:
        return {**self.decisions, **self.deep_nodes}

    @cached_property
    def deep_stages(self) -> frozenset[str]:
        """Those that no ordinary node needs, in a model that has deep nodes."""
        needed, pending = set(), [decision.stage for decision in self.decisions.values()]
        while pending:
            needed.add(name := pending.pop())
            if isinstance(source := self.stages[name].input, FromStage) and source.stage not in needed:
                pending.append(source.stage)
        return frozenset(self.stages.keys() - needed if self.deep_nodes else ())

    @cached_property
    def spots_phrases(self) -> bool:
        """Whether the nodes read the scores of phrases, and not the outputs of networks of their own."""
        return isinstance(self.proposer, KeywordSettings)

    @cached_property
    def formats(self) -> tuple[str, ...]:
        """The formats in which every stage has a file."""
        first, *others = self.stages.values()
        return tuple(name for name in first.files if all(name in stage.files for stage in others))

    @cached_property
    def event_labels(self) -> tuple[str, ...]:
        """Those that a stream can report. Columns can combine without end, so they stop at 100,000."""
        columns = [[x for x in tree.root.labels if x not in RESERVED_LABELS] for tree in self.trees.values()]
        return tuple(map(" ".join, islice(product(*columns), 100_000)))

    @cached_property
    def intents(self) -> tuple[str, ...]:
        """The labels of sentences."""
        return self.proposer.intents if isinstance(self.proposer, KeywordSettings) else ()

    @cached_property
    def phrase_labels(self) -> tuple[str, ...]:
        """Those that a keyword search finds: no intent, and no label of a base."""
        phrases = self.proposer.phrases if isinstance(self.proposer, KeywordSettings) else ()
        return tuple(sorted({phrase.label for phrase in phrases}))

    @cached_property
    def wake_labels(self) -> tuple[str, ...]:
        """In a model with sentences the phrases are, by default, its wake words."""
        return self.phrase_labels if self.intents else ()

    @cached_property
    def can_be_base(self) -> bool:
        """Whether phrases can be added beside it: its own networks label words, with one tree."""
        return self.mode.is_event and len(self.trees) == 1 and not self.spots_phrases

    @cached_property
    def training_counts(self) -> dict[str, dict[str, float]]:
        """By column and label. Provenance is optional, so the label mix can stand in."""
        found = {}
        for column, tree in self.trees.items():
            try:
                counts = self.provenance["training_clips"][column]
                found[column] = {label: min(max(1, int(counts[label])), 1e12) for label in tree.root.labels}
            except (KeyError, TypeError, ValueError, IndexError, OverflowError):
                found[column] = dict(tree.label_mix)
        return found

    def spelling_of(self, label: str) -> str:
        """One of the `event_labels`, from any letter case, spacing or Unicode form."""
        known = {label_key(name): name for name in self.event_labels}
        if label_key(str(label)) not in known:
            raise UsageError(f"The model has no label {label!r}. {nearest(str(label), list(known.values()))}")
        return known[label_key(label)]

    def with_label_mix(self, weights: Mapping[str, float]) -> "Manifest":
        known = {label for tree in self.trees.values() for label in tree.root.labels}
        if unknown := sorted(map(str, set(weights) - known)):
            cure = nearest(unknown[0], sorted(known))
            raise UsageError(f"The label mix names {unknown[0]!r}, which is no label. {cure}")
        trees = {name: tree.with_label_mix(weights) for name, tree in self.trees.items()}
        return self._with_trees(trees)

    def with_deep_threshold(self, below: float) -> "Manifest":
        """The same model, going deeper at a confidence of less than `below`."""
        if not self.deep_nodes:
            raise UsageError("The model has no deep stages. Train it with --deeper trunk.")
        if not isinstance(below, Real) or not 0 <= below <= 1:
            raise UsageError(f"deeper_below is {below!r}. Give a confidence from 0 to 1.")
        return self._with_trees(
            {
                name: replace(x, deeper=x.deeper and replace(x.deeper, below=below))
                for name, x in self.trees.items()
            }
        )

    def without_deep_stages(self) -> "Manifest":
        """The first level alone."""
        if not self.deep_nodes:
            return self
        stages = {name: stage for name, stage in self.stages.items() if name not in self.deep_stages}
        read = {stage.input.frontend for stage in stages.values() if isinstance(stage.input, FromFrontEnd)}
        logits = {
            file_format: {name: row for name, row in rows.items() if name in self.decisions}
            for file_format, rows in self.self_test.logits.items()
        }
        proposer = self.proposer
        if isinstance(proposer, RowSettings):
            proposer = VadSettings(proposer.pause_seconds, proposer.immediate_confidence)
        return replace(
            self._with_trees({name: replace(tree, deeper=None) for name, tree in self.trees.items()}),
            frontends={name: frontend for name, frontend in self.frontends.items() if name in read},
            stages=stages,
            proposer=proposer,
            detector=replace(self.detector, false_accepts_an_hour={}),
            self_test=replace(self.self_test, logits=logits),
        )

    def _with_trees(self, trees: Mapping[str, LabelTree]) -> "Manifest":
        provenance = {key: value for key, value in self.provenance.items() if key != HELD_OUT_SCORES}
        return replace(self, trees=trees, provenance=provenance)
