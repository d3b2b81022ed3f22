"""The proposer whose deep stage, a causal network on the trunk, labels every row.

It has learnt what a command looks like among the rows around it: said alone, by the near talker.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.bundle.manifest import FromStage, RowSettings
from ehtnn.inference.router import Prediction, label_probabilities, ranked
from ehtnn.inference.windows import select_windows
from ehtnn.spotting.spotter import LOWEST_GATE, open_trunk
from ehtnn.streaming.detector import Detector
from ehtnn.streaming.proposers.base import Candidate
from ehtnn.streaming.proposers.trunk import END_LAG_ROWS, START_LAG_ROWS, TrunkProposer
from ehtnn.tree import RESERVED_LABELS

if TYPE_CHECKING:
    from ehtnn.model import Model

_PROMISING, _SETTLED = 0.005, 0.5
_LONGEST_SPAN_ROWS = 100
_LEAST_SUPPORT = 0.1  # The tree is often wrong beside a television, so it has no veto.


class _Offer(NamedTuple):
    label: str
    confidence: float
    end: int


class RowProposer(TrunkProposer):
    def __init__(self, model: "Model", detector: Detector, origin: float) -> None:
        manifest = model.manifest
        assert isinstance(manifest.proposer, RowSettings)
        self._stage, (node,) = manifest.proposer.stage, manifest.deep_nodes.values()
        stage, (self._column,) = manifest.stages[self._stage], manifest.trees
        trunk = cast("FromStage", stage.input).stage
        super().__init__(open_trunk(manifest, trunk, 0, model.runners[trunk]), detector, origin)
        self._run, self._own_state = model.runners[self._stage], np.zeros((1, stage.state or 0), np.float32)
        self._labels, self._is_event = node.labels, np.isin(node.labels, RESERVED_LABELS, invert=True)
        self._offsets = (node.offsets - manifest.proposer.penalty * self._is_event).astype(np.float32)
        self._model, self._tree_weight = model, manifest.proposer.tree_weight
        self._last = _Offer("", 0.0, -_LONGEST_SPAN_ROWS)

    def _label(self, rows: Floats) -> tuple[Floats, Floats]:
        """Each row's probabilities and span."""
        logits, spans, self._own_state = self._run(rows[None], self._own_state)
        scores = logits[0] + self._offsets
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True), spans[0]

    def _search(self, rows: Floats) -> Iterator[Candidate]:
        chances, spans = self._label(rows)
        best = (chances * self._is_event).max(axis=1).tolist()
        for at, confidence in enumerate(best):
            if confidence >= LOWEST_GATE:
                yield from self._offer(self._row_count - len(rows) + at, chances[at], spans[at])
        self._is_urgent = best[-1] >= _PROMISING

    def _offer(self, row: int, chances: Floats, span: Floats) -> Iterator[Candidate]:
        """A word is offered again as its confidence rises, but not under another label once that is high."""
        ago = np.nan_to_num(span).clip(0, _LONGEST_SPAN_ROWS).tolist()
        end, start = (row - round(rows) for rows in sorted(ago))
        candidate = self._candidate(start + START_LAG_ROWS, end + END_LAG_ROWS, None)
        chances = self._with_tree(chances, candidate.samples)
        number = int((chances * self._is_event).argmax())
        label, confidence, last = self._labels[number], float(chances[number]), self._last
        is_rival = label != last.label and last.confidence >= _SETTLED
        if start + end <= 2 * last.end and (is_rival or confidence <= last.confidence):
            return
        self._last = _Offer(label, confidence, end)
        top = ranked([dict(zip(self._labels, chances.tolist(), strict=True))], len(chances))
        yield candidate._replace(
            logits=Prediction(label, confidence, (self._stage,), {self._column: label}, top)
        )

    def _with_tree(self, chances: Floats, samples: Floats) -> Floats:
        """The tree reads the spectrogram, and so can tell apart words that the trunk has confused."""
        model = self._model
        logits = model.logit_source(select_windows(model.manifest, samples))
        second = label_probabilities(model.manifest.trees[self._column], logits)
        factors = np.array([second[label] + _LEAST_SUPPORT for label in self._labels], np.float32)
        chances = chances * factors ** (self._tree_weight * self._is_event)
        return chances / chances.sum()
