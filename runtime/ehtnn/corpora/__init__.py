"""Labelled clips, from folders, tables and public corpora. `create` and the trainer both read them here."""

from ehtnn.corpora.clip import Clip
from ehtnn.corpora.corpus import Corpus
from ehtnn.corpora.loading import Loaded, load_clips
from ehtnn.corpora.reading import Data, read_corpus, sources_of

__all__ = ["Clip", "Corpus", "Data", "Loaded", "load_clips", "read_corpus", "sources_of"]
