"""Adding a new grammar to that of an existing model."""

import numpy as np

from ehtnn.bundle.grammar import MAX_ARCS, NONE, Grammar
from ehtnn.creating.grammars.word_graph import too_large


def merged(new: Grammar, old: Grammar | None) -> Grammar:
    """A new intent replaces an old one of the same name. The old nodes follow the new, but for node 0."""
    if old is None or set(old.labels) <= set(new.labels):
        return new
    if len(new.targets) + len(old.targets) > MAX_ARCS:
        raise too_large(f"{MAX_ARCS:,} arcs")
    intents = [intent for intent in old.intents if intent.name not in new.labels]
    numbers = [len(new.intents) + intents.index(x) if x in intents else NONE for x in old.intents]
    shift = len(new.finals) - 1
    ours, theirs = (np.repeat(np.arange(len(x.finals)), np.diff(x.first_arcs)) for x in (new, old))
    sources = np.concatenate([ours, np.where(theirs > 0, theirs + shift, 0)])
    order = np.argsort(sources, kind="stable")
    finals = np.concatenate([new.finals, np.array([*numbers, NONE], np.int32)[old.finals[1:]]])
    outputs = np.where(old.outputs == NONE, old.outputs, old.outputs + len(new.words))
    return Grammar(
        np.searchsorted(sources[order], np.arange(len(finals) + 1)).astype(np.int32),
        np.concatenate([new.targets, old.targets + shift])[order],
        np.concatenate([new.phones, old.phones])[order],
        np.concatenate([new.outputs, outputs])[order],
        finals,
        new.words + old.words,
        (*new.intents, *intents),
    )
