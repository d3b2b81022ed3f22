"""A model's grammar, ready to search the trunk's rows. It has no state, so every stream shares it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ehtnn.audio.samples import Floats
from ehtnn.bundle.grammar import Grammar
from ehtnn.bundle.manifest import KeywordSettings
from ehtnn.errors import BundleError
from ehtnn.spotting.sentence_search import LONGEST_PAUSE, SearchSettings, Sentence, SentenceSearch

_PREFIX = "grammar_"
_DECIBELS = 10 / np.log(10)


@dataclass(frozen=True)
class Sentences:
    grammar: Grammar
    priors: Floats
    """Each phone's mean posterior in speech."""
    settings: SearchSettings

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.grammar.to_arrays() | {"priors": self.priors}
        return {_PREFIX + name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], settings: KeywordSettings) -> "Sentences":
        """Raises `BundleError` if they are damaged, or do not fit the manifest."""
        own = {name.removeprefix(_PREFIX): arrays[name] for name in arrays if name.startswith(_PREFIX)}
        grammar, priors = Grammar.from_arrays(own, len(settings.phones)), own.get("priors", np.zeros(0))
        fits = priors.shape == (len(settings.phones),) and priors.dtype == np.float32
        if not (
            fits and ((priors > 0) & (priors <= 1)).all() and len(grammar.labels) == len(settings.intents)
        ):
            raise BundleError("its grammar does not fit its manifest")
        # The manifest has the last word on names, since a label can be renamed there.
        names = dict(zip(grammar.labels, settings.intents, strict=True))
        grammar = replace(grammar, intents=tuple(x._replace(name=names[x.name]) for x in grammar.intents))
        return cls(grammar, priors, SearchSettings(settings.sentence_wait_rows))

    def new_search(self) -> SentenceSearch:
        return SentenceSearch(self.grammar, self.priors, self.settings)

    def feed(self, search: SentenceSearch, rows: Floats) -> list[Sentence]:
        classes = len(self.priors) + 1
        return search.feed(rows[:, :classes], _DECIBELS * rows[:, classes])

    def best_in(self, rows: Floats) -> Sentence | None:
        """The sentence that explains the most of a clip. Nobody is waiting, so a pause does not end it."""
        search = replace(self, settings=replace(self.settings, endpoint_frames=LONGEST_PAUSE)).new_search()
        return max(self.feed(search, rows) + search.finish(), key=lambda found: found.score, default=None)
