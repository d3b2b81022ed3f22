"""From typed text to phones."""

from ehtnn.creating.pronouncing.lexicon import PHONES, Pronunciation, read_lexicon
from ehtnn.creating.pronouncing.normalising import words_of
from ehtnn.creating.pronouncing.pronouncer import Pronouncer, Word

__all__ = ["PHONES", "Pronouncer", "Pronunciation", "Word", "read_lexicon", "words_of"]
