"""Token-passing CTC Viterbi search for a grammar's sentences, anywhere in a stream of phone posteriors.

Scores are log-likelihood ratios against a filler that takes any phone at a fixed cost. So a sentence may
start in any frame with a score of zero, and sentences of different spans can be compared. Only the best
tokens are kept, so the cost of a frame hardly depends on the size of the grammar.
"""

import json
import zlib
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.bundle.grammar import NONE, Grammar
from ehtnn.spotting.sentence_confidence import AFTER, BEFORE, Alignment, confidence_of

LONGEST_FRAMES = 500
LONGEST_PAUSE = 40  # Inside a sentence that is not yet complete.
_WORST_COST, _SURELY_BLANK, _FLOOR = 10.0, 5.0, -14.0
LIKELY = 0.5
_LEAD = 1.0  # By which an unfinished sentence must beat a complete one, to be waited for.
_TIE = 1e-6  # Of two intents with the same phones, the first is taken.
_SEVERAL_PHONES = 6.0
_SAME_PHONES = 1e-2
_NO_RIVAL = 100.0
# Columns of the table of tokens. _HELD is the phone or blank, and _FIRST and _LAST are frames of phones.
_NODE, _HELD, _SCORE, _FIRST, _LAST, _MEANING, _MARGIN = range(7)


@dataclass(frozen=True)
class SearchSettings:
    endpoint_frames: int = AFTER
    """The wait after a complete sentence."""
    blank_penalty: float = 2.0
    """In nats. Without it, CTC's blank wins wherever speech is faint, and optional words are dropped."""
    prior_scale: float = 0.6
    """How far posteriors are divided by the phones' priors. Noise decodes as the commonest phones."""
    filler_cost: float = 2.0
    tokens: int = 1000


@dataclass(frozen=True)
class Sentence:
    """The best sentence for a span. It may be a poor one: compare `confidence`, 0 to 1, with a threshold."""

    intent: str
    slots: dict[str, Any]
    text: str
    first_frame: int
    """Of its first and last phones, counted from `start()`."""
    last_frame: int
    confidence: float
    score: float
    alignment: Alignment = field(compare=False, repr=False)

    @property
    def is_likely(self) -> bool:
        return self.confidence >= LIKELY

    @property
    def columns(self) -> dict[str, str]:
        """The slots as text: a number, list or truth value is written as JSON."""
        return {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in self.slots.items()
        }


class _Frame(NamedTuple):
    costs: NDArray[np.float64]
    speech: float
    level: float
    parents: NDArray[np.int16]  # For each token: its row in the frame before,
    arcs: NDArray[np.int32]  # the arc that it took, or -1,
    held: NDArray[np.int16]  # and its phone or blank.


class _Candidate(NamedTuple):
    token: NDArray[np.float64]
    frame: int
    row: int


class SentenceSearch:
    """The state of one stream. Its results do not depend on how the frames are chunked.

    `priors` holds the share of each phone in speech, or anything proportional to it.
    """

    def __init__(
        self, grammar: Grammar, priors: NDArray[np.floating[Any]], settings: SearchSettings | None = None
    ) -> None:
        self._grammar, self._settings = grammar, settings or SearchSettings()
        self._word_meanings, self._word_costs, self._intent_meanings = _tables(grammar)
        shares = priors / priors.sum()
        surprises = shares @ np.log(shares) - np.log(shares)
        self._biases = np.append(-self._settings.blank_penalty, self._settings.prior_scale * surprises)
        self.start()

    def start(self) -> None:
        """Forget everything. Call it where a wake word ends, so that the word is not taken for context."""
        self._now = self._decided = -1
        self._context_start = 0
        self._tokens, self._rows = np.zeros((0, 7)), np.zeros(0, np.intp)
        self._candidate: _Candidate | None = None
        self._history: deque[_Frame] = deque(maxlen=BEFORE + LONGEST_FRAMES + 1)

    @property
    def is_waiting(self) -> bool:
        """Whether a complete sentence is waiting for its endpoint."""
        return self._candidate is not None

    def is_under_way(self, frame: int) -> bool:
        """Whether several phones of a sentence have been matched, beginning before this frame."""
        return bool(((self._tokens[:, _SCORE] > _SEVERAL_PHONES) & (self._tokens[:, _FIRST] < frame)).any())

    def feed(
        self, log_posteriors: NDArray[np.floating[Any]], levels: NDArray[np.floating[Any]] | None = None
    ) -> list[Sentence]:
        """Take frames shaped (frames, phones + 1), with the blank first. Returns the sentences that ended.

        `levels` has each frame's power in dB. With it, distant speech is not held against a sentence.
        """
        costs = -(log_posteriors + self._biases)
        costs = np.minimum(costs - costs.min(axis=1, keepdims=True), _WORST_COST)
        gains = np.minimum(costs[:, :1], self._settings.filler_cost) - costs
        speech, found = 1 - np.exp(log_posteriors[:, 0]), []
        is_blank = costs[:, 1:].min(axis=1) > _SURELY_BLANK
        for at in range(len(costs)):
            self._now += 1
            level = 0.0 if levels is None else float(levels[at])
            pointers = self._idle() if is_blank[at] else self._advance(gains[at])
            self._history.append(_Frame(costs[at], speech[at], level, *pointers))
            if not is_blank[at]:
                self._note_complete()
            if self._candidate and self._has_ended(self._candidate.token):
                found.append(self._decide(self._candidate))
        return found

    def finish(self) -> list[Sentence]:
        """The sentence that was waiting for its endpoint when the input ended, if any."""
        return [self._decide(self._candidate)] if self._candidate else []

    def _idle(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """A frame with no trace of a phone moves no token."""
        alive = self._tokens[:, _LAST] > self._now - LONGEST_PAUSE
        self._tokens, rows = self._tokens.compress(alive, axis=0), self._rows[alive]
        self._tokens[:, _HELD], self._rows = 0, np.arange(len(rows))
        return rows.astype(np.int16), np.full(len(rows), NONE, np.int32), np.zeros(len(rows), np.int16)

    def _advance(self, gains: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Each token stays at its node, on its phone or the blank, or takes an arc. A new one must move."""
        grammar, now, most = self._grammar, self._now, self._settings.tokens
        old = np.concatenate([self._tokens, [[0, 0, 0, now, now, 0, _NO_RIVAL]]])
        nodes = old[:, _NODE].astype(np.intp)
        firsts = grammar.first_arcs[nodes]
        counts = grammar.first_arcs[nodes + 1] - firsts
        movers = np.repeat(np.arange(len(old)), counts)
        arcs = np.arange(len(movers)) + (firsts - counts.cumsum() + counts)[movers]
        stayers = np.flatnonzero(old[:-1, _LAST] > now - LONGEST_PAUSE)
        held = old[stayers, _HELD].astype(np.intp)
        held[gains[held] < gains[0]] = 0

        parents, columns = np.concatenate([stayers, movers]), np.concatenate([held, grammar.phones[arcs]])
        scores = np.where(old[:, _FIRST] > now - LONGEST_FRAMES, old[:, _SCORE], -np.inf)[parents]
        scores += gains[columns]
        kept = np.flatnonzero(scores >= _FLOOR)
        if len(kept) > most:
            kept = kept[np.argpartition(scores[kept], -most)[-most:]]
        parents, arcs = parents[kept], np.concatenate([np.full(len(stayers), NONE), arcs])[kept]
        moved = arcs != NONE
        outputs = np.where(moved, grammar.outputs[arcs], NONE)
        scores = scores[kept] - self._word_costs[outputs]
        nodes = np.where(moved, grammar.targets[arcs], nodes[parents])

        # Of the tokens at one node the best goes on, and remembers how near another meaning came.
        order = np.argsort(nodes * (LONGEST_FRAMES * self._settings.filler_cost - 2 * _FLOOR) - scores)
        new = old.take(parents[order], axis=0)
        new[:, _NODE], new[:, _HELD], new[:, _SCORE] = nodes[order], columns[kept[order]], scores[order]
        new[:, _MEANING] += self._word_meanings[outputs[order]]
        new[moved[order], _LAST] = now
        is_best = np.ones(len(new), bool)
        is_best[1:] = new[1:, _NODE] != new[:-1, _NODE]
        best, beaten = np.flatnonzero(is_best), np.flatnonzero(~is_best)
        self._tokens = new.take(best, axis=0)
        victors = beaten - np.arange(1, len(beaten) + 1)
        margins = _margins(self._tokens.take(victors, axis=0), new.take(beaten, axis=0))
        np.minimum.at(self._tokens[:, _MARGIN], victors, margins)

        winners = order[best]
        rows, self._rows = np.append(self._rows, NONE)[parents[winners]], np.arange(len(best))
        return rows.astype(np.int16), arcs[winners].astype(np.int32), self._tokens[:, _HELD].astype(np.int16)

    def _note_complete(self) -> None:
        intents = self._grammar.finals[self._tokens[:, _NODE].astype(np.intp)]
        rows = np.flatnonzero((intents != NONE) & (self._tokens[:, _LAST] > self._decided))
        if not len(rows):
            return
        complete = self._tokens[rows]
        complete[:, _SCORE] -= _TIE / len(self._intent_meanings) * intents[rows]
        best = int(complete[:, _SCORE].argmax())
        if complete[best, _SCORE] >= (self._candidate.token[_SCORE] if self._candidate else _LEAD):
            complete[:, _MEANING] += self._intent_meanings[intents[rows]]
            complete[best, _MARGIN] = _margins(complete[best], complete).min()
            self._candidate = _Candidate(complete[best], self._now, int(rows[best]))

    def _has_ended(self, best: NDArray[np.float64]) -> bool:
        if self._now - best[_FIRST] >= LONGEST_FRAMES:
            return True
        if self._now - best[_LAST] < self._settings.endpoint_frames:
            return False
        tokens = self._tokens[self._tokens[:, _SCORE] > best[_SCORE] + _LEAD]
        is_moving = self._now - tokens[:, _LAST] < self._settings.endpoint_frames
        return not (is_moving & (tokens[:, _FIRST] <= best[_LAST])).any()

    def _decide(self, candidate: _Candidate) -> Sentence:
        grammar, (token, frame, row) = self._grammar, candidate
        first, last = int(token[_FIRST]), int(token[_LAST])
        origin = max(first - BEFORE, min(self._context_start, first))
        frames = list(self._history)[origin - self._now - 1 :]
        path, arcs = np.zeros(len(frames), np.intp), np.full(len(frames), NONE)
        for at in range(frame - origin, first - origin - 1, -1):
            path[at], arcs[at], row = frames[at].held[row], frames[at].arcs[row], frames[at].parents[row]
        starts = np.flatnonzero(arcs != NONE)
        outputs = grammar.outputs[arcs[starts]]
        words = [grammar.words[index] for index in outputs[outputs != NONE]]
        spans = pairwise([0, *(np.flatnonzero(outputs != NONE) + 1)])
        alignment = Alignment(
            np.array([each.costs[column] for each, column in zip(frames, path, strict=True)]),
            np.array([each.speech for each in frames]) * (path == 0),
            np.array([each.level for each in frames]),
            starts,
            [slice(*span) for span, word in zip(spans, words, strict=True) if word.slot],
            float(token[_MARGIN]),
        )
        confidence = 0.0 if any(word.is_decoy for word in words) else confidence_of(alignment)

        self._candidate, self._decided = None, self._now
        if (
            confidence >= LIKELY
        ):  # Its speech is spent. That of a refused sentence may yet begin a longer one.
            later = self._tokens[:, _FIRST] > last
            self._tokens, self._rows = self._tokens[later], self._rows[later]
            self._context_start = last + 2
        name, fixed = grammar.intents[grammar.finals[int(token[_NODE])]]
        slots = fixed | {word.slot: word.value for word in words if word.slot}
        text = " ".join(word.text for word in words)
        return Sentence(name, slots, text, first, last, confidence, float(token[_SCORE]), alignment)


def _margins(best: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far `best` leads another meaning, by way of each of `others`. Homophones do not count."""
    lead = best[..., _SCORE] - others[:, _SCORE]
    rival = (best[..., _MEANING] != others[:, _MEANING]) & (lead > _SAME_PHONES)
    return np.where(rival, lead, lead + others[:, _MARGIN])


@lru_cache(4)
def _tables(grammar: Grammar) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Each word's meaning and cost, ending with those of no word, and each intent's meaning.

    A meaning is a sum of hashes, so the order of slots does not matter.
    """

    def hashed(*parts: Any) -> float:
        return zlib.crc32(json.dumps(parts).encode())

    meanings = [hashed(word.slot, word.value) if word.slot or word.is_decoy else 0 for word in grammar.words]
    costs = [word.cost for word in grammar.words]
    intents = [hashed(name) + sum(hashed(*slot) for slot in slots.items()) for name, slots in grammar.intents]
    return np.array([*meanings, 0.0]), np.array([*costs, 0.0]), np.array(intents, float)
