"""From Home Assistant's sentence templates to a phone graph."""

from ehtnn.creating.grammars.merging import merged
from ehtnn.creating.grammars.phone_graph import Compiled, compile_grammar

__all__ = ["Compiled", "compile_grammar", "merged"]
