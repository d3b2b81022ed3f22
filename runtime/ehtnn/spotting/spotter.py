"""A model's phrases, ready to search and score. It has no state, so every stream shares it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import exp, log
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import PHRASE_ROOT, Decision, KeywordSettings, LabelTree, Manifest, Phrase
from ehtnn.bundle.self_test import check_trunk
from ehtnn.errors import BundleError
from ehtnn.inference.engines import Runner
from ehtnn.inference.router import Prediction
from ehtnn.inference.stages import RunnerPool
from ehtnn.spotting.keyword_search import KeywordSearch, Lattice, costs_of, greedy_phones
from ehtnn.spotting.phrase_features import node_scores, span_features, vector_size
from ehtnn.spotting.rescoring import views_of
from ehtnn.spotting.templates import pooled, template_size
from ehtnn.spotting.trunk import Trunk
from ehtnn.tree import RESERVED_LABELS, UNKNOWN, Node, leaves_of

# The sentence decoder is imported only for a model that has a grammar, so that others start sooner.
if TYPE_CHECKING:
    from ehtnn.spotting.sentence_search import Sentence

LOWEST_GATE = 0.045
"""The root passes at least this, so that the detector can lower its threshold to any sensitivity."""
_UNSCORED = -60.0
_MOST_WEIGHT = 1e6
_MOST_SCORED_IN_A_CLIP = 12
_UTTERANCE_ROWS, _SLACK_ROWS = 15, 4
_MOST_BEHIND, _LEAST_SUPPORT, _MOST_SUPPORT = 20.0, 5.0, 6.0


class Match(NamedTuple):
    """A phrase, as its node scored it."""

    label: str
    score: float
    """A logit, which is comparable between labels."""
    margin: float
    """Above the phrase's calibrated threshold."""
    first: int = 0
    """The rows of its first and last phones."""
    last: int = 0
    columns: Mapping[str, str] | None = None
    """A sentence's slots, and its words."""
    text: str | None = None


@dataclass(frozen=True)
class Rivals:
    """A `LogitSource` for a spotter's nodes, from the best match of each label for one span."""

    best: Mapping[str, Match]
    nodes: Mapping[str, Node]

    def __call__(self, name: str) -> list[float]:
        winner = max(
            self.best.values(), key=lambda match: match.score, default=Match("", _UNSCORED, _UNSCORED)
        )
        if name == PHRASE_ROOT:
            return [0.0, winner.margin]
        odds = {label: exp(match.score - winner.score) for label, match in self.best.items()}
        totals = (
            sum(odds.get(label, 0) for label in leaves_of(child)) for child in self.nodes[name].children
        )
        return [log(total + exp(_UNSCORED)) for total in totals]

    def described(self, prediction: Prediction) -> Prediction:
        """With the slots and the words, if it is of a sentence."""
        match = self.best.get(prediction.label)
        if match is None or match.columns is None:
            return prediction
        return prediction._replace(columns=match.columns, text=match.text)


def sentence_match(sentence: "Sentence") -> Match:
    """It outranks any phrase that is said in it, or before it."""
    span = sentence.first_frame, sentence.last_frame
    return Match(
        sentence.intent,
        -2 * _UNSCORED,
        _logit(sentence.confidence),
        *span,
        sentence.columns,
        sentence.text,
    )


def _logit(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return log(chance / (1 - chance))


def phrase_tree(labels: Node | str, stage: str, gate: float = LOWEST_GATE) -> LabelTree:
    """The root above a tree of labels. Every node's logits come from the phrases' scores."""
    root = Node(PHRASE_ROOT, (UNKNOWN, labels))
    decisions = {
        node.name: Decision(
            stage, "rows", (0.0,) * len(node.children), threshold=gate if node is root else None
        )
        for node in root.walk()
    }
    return LabelTree(root, decisions, dict.fromkeys(root.labels, 1.0))


def flat(labels: Iterable[str]) -> Node | str:
    first, *others = dict.fromkeys(labels)
    return Node("label", (first, *others)) if others else first


class Spotter:
    def __init__(self, manifest: Manifest, arrays: Mapping[str, NDArray[Any]], runners: RunnerPool) -> None:
        """Raises `BundleError` if the trunk fails its self-test, or the weights do not fit the phrases."""
        settings = manifest.proposer
        assert isinstance(settings, KeywordSettings)
        self.settings, self.phrases = settings, settings.phrases
        self.trunk = open_trunk(manifest, settings.stage, len(settings.phones), runners[settings.stage])
        self.columns = check_trunk(manifest, settings, self.trunk.rows_of)
        numbers = {phone: number for number, phone in enumerate(settings.phones, 1)}
        self.phones = [[numbers[phone] for phone in phrase.phones] for phrase in self.phrases]
        features = self.columns - self.trunk.classes - 1
        self.weights = []
        for number, phrase in enumerate(self.phrases):
            size = vector_size(len(phrase.phones), features)
            self.weights.append(_checked(phrase, arrays.get(f"phrase{number}"), (size,), (2, size)))
        self.templates = {
            phrase.label: _checked(phrase, arrays[name], (template_size(self.columns),))
            for number, phrase in enumerate(self.phrases)
            if (name := f"template{number}") in arrays
        }
        self.search = KeywordSearch(self.phones)
        self.sentences = None
        if settings.intents:
            from ehtnn.spotting.sentences import Sentences

            self.sentences = Sentences.from_arrays(arrays, settings)
        self._nodes = {node.name: node for tree in manifest.trees.values() for node in tree.root.walk()}

    def match(self, number: int, rows: Floats, end: int, since: int = 0) -> Match:
        """Run one phrase's node on the span that ends at row `end`. See `span_features` for `since`."""
        phrase, phones = self.phrases[number], self.phones[number]
        vectors, lengths = span_features(
            rows, self.trunk.classes, phones, np.array([end]), phrase.wait_rows, since
        )
        score = float(node_scores(vectors, self.weights[number])[0])
        return Match(phrase.label, score, score - phrase.threshold, end - int(lengths[0]), end)

    def rescored(self, number: int, match: Match, frames: Floats, since: int = 0) -> Match:
        """With its mean score over other views of `frames`, from whose start its rows are counted."""
        scores, phones = [match.score], self.phones[number]
        for rows, delay in views_of(self.trunk, frames):
            endings = Lattice.of(costs_of(rows[:, : self.trunk.classes]).T[:, None], phones).arrivals[-1, 0]
            first = max(0, match.last + delay - _SLACK_ROWS)
            end = first + int(endings[first:][: 2 * _SLACK_ROWS + 1].argmax())
            scores.append(self.match(number, rows, end, since + delay).score)
        score = sum(scores) / len(scores)
        return match._replace(score=score, margin=match.margin + score - match.score)

    def clip_matches(self, rows: Floats) -> list[Match]:
        """The likeliest phrases, and the sentence if one is said, alone or after a phrase."""
        matches = self._phrase_matches(rows)
        if self.sentences:
            for start in (0, *sorted(match.last + 2 for match in matches if match.margin >= 0)[:1]):
                if (found := self.sentences.best_in(rows[start:])) and found.is_likely:
                    return [*matches, sentence_match(found)]
        return matches

    def base_matches(self, ranking: Sequence[tuple[str, float]]) -> list[Match]:
        """A base's labels as rivals of the phrases, from their probabilities in a clip, the best first."""
        if not ranking or ranking[0][0] in RESERVED_LABELS:
            return []
        level = max((phrase.threshold for phrase in self.phrases), default=0.0)
        odds = {label: _logit(chance) for label, chance in ranking if label not in RESERVED_LABELS}
        return [Match(label, level + margin, margin) for label, margin in odds.items()]

    def _phrase_matches(self, rows: Floats) -> list[Match]:
        """The phrases that the search likes best, each where it scores highest."""
        if not self.phrases:
            return []
        scores = self.search.advance(rows[:, : self.trunk.classes], self.search.new_scores())
        above = scores.max(axis=0) - [phrase.floor for phrase in self.phrases]

        def scored(number: int) -> Match:
            match = self.match(number, rows, int(scores[:, number].argmax()))
            # The node has seen nothing under the floor, so there the search's own doubt is added.
            doubt = min(0.0, float(above[number]))
            return match._replace(score=match.score + doubt, margin=match.margin + doubt)

        matches = {n: scored(n) for n in np.argsort(-above, kind="stable")[:_MOST_SCORED_IN_A_CLIP].tolist()}
        best = max(matches.values(), key=lambda match: match.score)
        start, stop = max(0, best.first - _UTTERANCE_ROWS), best.last + _UTTERANCE_ROWS + 1
        utterance = rows[start:stop]
        # Nodes and templates were fitted on speech, and say nothing of noise.
        if not greedy_phones(utterance[:, : self.trunk.classes]):
            return []
        if not self.templates:
            return [*matches.values()]
        (vector,) = pooled(utterance[None], self.trunk.classes)
        ratios = {label: float(vector @ template) for label, template in self.templates.items()}
        top = max(ratios.values())
        for number, phrase in enumerate(self.phrases):
            if ratios.get(phrase.label) == top and number not in matches:
                matches[number] = scored(number)
        return [
            _with_template(match, ratios[match.label], top) if match.label in ratios else match
            for match in matches.values()
            if start <= match.last < stop  # The templates have not seen any other speech.
        ]

    def logits(self, matches: Iterable[Match]) -> Rivals:
        """For the tree's nodes, from the rivals for one span."""
        best = {match.label: match for match in sorted(matches, key=lambda match: match.score)}
        return Rivals(best, self._nodes)


def _with_template(match: Match, ratio: float, top: float) -> Match:
    """A template's say is limited, since it pools any other speech that is near the phrase."""
    behind = min(top - ratio, _MOST_BEHIND)
    support = min(max(ratio - _LEAST_SUPPORT, 0), _MOST_SUPPORT)
    return match._replace(score=match.score - behind, margin=match.margin + support)


def _checked(phrase: Phrase, weights: NDArray[Any] | None, *shapes: tuple[int, ...]) -> Floats:
    if (
        weights is None
        or weights.shape not in shapes
        or weights.dtype != np.float32
        or not abs(weights).max() < _MOST_WEIGHT
    ):
        raise BundleError(f"the weights of {phrase.label!r} do not fit its phones")
    return weights


def open_trunk(manifest: Manifest, stage: str, phone_count: int, run: Runner) -> Trunk:
    source: Any = manifest.stages[stage].input
    return Trunk(run, manifest.frontends[source.frontend], manifest.stages[stage].state or 0, phone_count + 1)
