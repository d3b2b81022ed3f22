"""A grammar compiled to a phone graph, as a bundle stores it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehtnn.errors import BundleError

MAX_ARCS = 5_000_000
NONE = -1
_HIGHEST_COST = 100
_ARRAYS = ("first_arcs", "targets", "phones", "outputs", "finals")


class Output(NamedTuple):
    """Words of a sentence, and the slot that they fill, if any. `value` is any JSON value."""

    text: str
    slot: str | None = None
    value: Any = None
    cost: float = 0.0
    """In nats, against any path that has these words."""
    is_decoy: bool = False
    """A sentence that has these words is refused."""


class Intent(NamedTuple):
    """An intent's name, with the fixed slots of one group of its sentences."""

    name: str
    slots: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Grammar:
    """A finite-state transducer from phones to words, with no empty arcs. Node 0 is the start.

    The arcs that leave node `n` are `first_arcs[n]:first_arcs[n + 1]`. Each has one of `targets`, of `phones`
    (a column of the trunk's posteriors, so never 0) and of `outputs` (an index of `words`, or -1).
    `finals` gives for each node the index in `intents` of the sentences that end there, or -1.
    """

    first_arcs: NDArray[np.int32]
    targets: NDArray[np.int32]
    phones: NDArray[np.int32]
    outputs: NDArray[np.int32]
    finals: NDArray[np.int32]
    words: tuple[Output, ...]
    intents: tuple[Intent, ...]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The intents' names, each once."""
        return tuple(dict.fromkeys(intent.name for intent in self.intents))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Arrays for `numpy.savez`. The tables are UTF-8 JSON, so nothing is pickled."""
        tables = json.dumps({"words": self.words, "intents": self.intents}, allow_nan=False).encode()
        return {name: getattr(self, name) for name in _ARRAYS} | {"tables": np.frombuffer(tables, np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], phone_count: int) -> "Grammar":
        """The inverse of `to_arrays`, for a trunk with `phone_count` phones. Raises `BundleError`."""
        try:
            tables = json.loads(arrays["tables"].tobytes())
            words = tuple(Output(*word) for word in tables["words"])
            intents = tuple(Intent(*intent) for intent in tables["intents"])
            first_arcs, targets, phones, outputs, finals = columns = [arrays[name] for name in _ARRAYS]
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise BundleError(f"its grammar is incomplete ({error})") from error
        sound = (
            all(
                each.dtype == np.int32 and each.ndim == 1 and 0 < len(each) <= MAX_ARCS + 2
                for each in columns
            )
            and len(first_arcs) == len(finals) + 1
            and _within(first_arcs, 0, len(targets) + 1)
            and first_arcs[0] == 0
            and first_arcs[-1] == len(targets) == len(phones) == len(outputs)
            and (np.diff(first_arcs) >= 0).all()
            and _within(targets, 1, len(finals))
            and _within(phones, 1, phone_count + 1)
            and _within(outputs, NONE, len(words))
            and _within(finals, NONE, len(intents))
            and finals[0] == NONE
            and all(isinstance(word.text, str) and isinstance(word.slot, str | None) for word in words)
            and all(isinstance(word.cost, float) and 0 <= word.cost <= _HIGHEST_COST for word in words)
            and all(isinstance(name, str) and isinstance(slots, dict) for name, slots in intents)
        )
        if not sound:
            raise BundleError("its grammar is damaged")
        return cls(first_arcs, targets, phones, outputs, finals, words, intents)


def _within(values: NDArray[np.int32], least: int, beyond: int) -> bool:
    return bool(least <= values.min() and values.max() < beyond)
