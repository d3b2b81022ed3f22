"""The word graph with each word and list replaced by the prefix tree of its pronunciations."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.bundle.grammar import MAX_ARCS, NONE, Grammar, Output
from ehtnn.creating.grammars.opposites import PREFIX_COST, has_negating_prefix, opposites_of
from ehtnn.creating.grammars.templates import read_templates
from ehtnn.creating.grammars.word_graph import Choice, too_large, word_graph
from ehtnn.creating.pronouncing import PHONES, Pronouncer, Word
from ehtnn.errors import UsageError

_MOST_VARIANTS = 6
_TIE = 1e-5  # Settles which of two readings with the same phones is taken.
_OUTSIDE = -1  # In a prefix tree, the node before its first arcs and the one after its last.


@dataclass(frozen=True)
class Compiled:
    """A grammar, every word in it with its pronunciations, and notes for the user on what was left out."""

    grammar: Grammar
    words: tuple[Word, ...]
    notes: tuple[str, ...]


class _Tree(NamedTuple):
    """Rows of source, target, phone and output: those of the first phones, and the others."""

    entering: NDArray[np.int32]
    inner: NDArray[np.int32]
    nodes: int


def compile_grammar(paths: Iterable[str | Path], pronouncer: Pronouncer) -> Compiled:
    """Compile files of Home Assistant's sentence templates, or folders of them, for the pronouncer's phones.

    Raises `UsageError` for a file that cannot be read, a missing list or rule, a word that cannot be
    pronounced, and a grammar past the size limits.
    """
    templates, notes = read_templates(paths)
    graph = word_graph(templates)
    speller = _Speller(pronouncer, templates.language)
    trees: dict[int, _Tree] = {}
    numbers = {graph.start: 0}
    numbers |= {node: n for n, node in enumerate((n for n in range(len(graph.arcs)) if n != graph.start), 1)}
    nodes, size = len(numbers), 0
    placed: dict[tuple[int, int], int] = {}  # Arcs with one symbol and one target share a copy of its tree.
    rows = []
    for node, arcs in enumerate(graph.arcs):
        for symbol, target in arcs:
            if symbol not in trees:
                trees[symbol] = speller.tree(graph.symbols[symbol])
            tree = trees[symbol]
            parts = [tree.entering]
            if (symbol, target) not in placed:
                placed[symbol, target] = nodes
                nodes += tree.nodes
                parts.append(tree.inner)
            copy = np.concatenate(parts)
            size += len(copy)
            if size > MAX_ARCS:
                raise too_large(f"{MAX_ARCS:,} arcs")
            outside = (numbers[node], numbers[target])
            copy[:, :2] = np.where(copy[:, :2] == _OUTSIDE, outside, copy[:, :2] + placed[symbol, target])
            rows.append(copy)
    table = np.concatenate(rows)
    sources, targets, phones, outputs = table[np.argsort(table[:, 0], kind="stable")].T.copy()
    finals = np.full(nodes, NONE, np.int32)
    finals[: len(numbers)] = [graph.finals[node] for node in numbers]
    first_arcs = np.searchsorted(sources, np.arange(nodes + 1)).astype(np.int32)
    grammar = Grammar(
        first_arcs, targets, phones, outputs, finals, tuple(speller.outputs), tuple(graph.intents)
    )
    return Compiled(grammar, tuple(speller.words.values()), (*notes, *graph.notes, *speller.notes))


class _Speller:
    def __init__(self, pronouncer: Pronouncer, language: str) -> None:
        self._pronouncer, self._language = pronouncer, language
        self._columns = {phone: column for column, phone in enumerate(pronouncer.phones, 1)}
        self._indices: dict[str, int] = {}
        self._known: dict[str, list[tuple[int, ...]]] = {}
        self.outputs: list[Output] = []
        self.words: dict[str, Word] = {}
        self.notes: dict[str, None] = {}

    def tree(self, choices: Sequence[Choice]) -> _Tree:
        nodes: dict[tuple[int, int], int] = {}
        ends: dict[tuple[int, int], int] = {}
        for spoken, output in [*choices, *self._decoys(choices)]:
            output = output._replace(cost=self._cost(output))
            index = self._indices.setdefault(json.dumps(output), len(self.outputs))
            if index == len(self.outputs):
                self.outputs.append(output)
            reachable = False
            for *stem, last in self._pronounce(spoken, output.is_decoy):
                node = _OUTSIDE
                for phone in stem:
                    node = nodes.setdefault((node, phone), len(nodes))
                taken = self.outputs[ends.setdefault((node, last), index)]
                reachable |= taken.value == output.value
            if not reachable and not output.is_decoy:
                self.notes[f"{output.text!r} is taken for {taken.text!r}."] = None
        rows = [(source, target, phone, NONE) for (source, phone), target in nodes.items()]
        rows += [(source, _OUTSIDE, phone, index) for (source, phone), index in ends.items()]
        table = np.array(rows, np.int32)
        return _Tree(table[table[:, 0] == _OUTSIDE], table[table[:, 0] != _OUTSIDE], len(nodes))

    def _decoys(self, choices: Sequence[Choice]) -> list[Choice]:
        if self._language != "en" or not set(PHONES) <= self._columns.keys():
            return []
        texts = (text for choice in choices for text in opposites_of(choice.spoken))
        return [Choice(text, Output(text, is_decoy=True)) for text in texts]

    def _cost(self, output: Output) -> float:
        """Prefers literal words to lists, "percent" to "%", and anything to a decoy."""
        rank = bool(output.slot) + 2 * (not output.text[-1:].isalpha()) + 50 * output.is_decoy
        return _TIE * rank + PREFIX_COST * (self._language == "en" and has_negating_prefix(output.text))

    def _pronounce(self, text: str, is_decoy: bool) -> list[tuple[int, ...]]:
        if text not in self._known:
            for word in () if is_decoy else self._pronouncer.words(text):
                if self._language != "en" and word.source != "user":
                    raise UsageError(
                        f"The sentences are in {self._language!r}, but the built-in lexicon is English. "
                        f"Give the phones of {word.text!r}, and of every other word, with --lexicon."
                    )
                self.words.setdefault(word.text.lower(), word)
            variants = self._pronouncer.phrase(text, _MOST_VARIANTS)
            self._known[text] = [tuple(self._columns[phone] for phone in phones) for phones in variants]
        return self._known[text]
