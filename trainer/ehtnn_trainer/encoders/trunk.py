"""The shipped streaming trunk as an encoder of one layer. It needs no download, and no cache."""

from collections.abc import Iterable, Sequence

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn.model import shipped_trunk
from ehtnn.spotting.templates import pooled
from ehtnn_exporter.progress import progress


def trunk_embeddings(clips: Iterable[Sequence[Floats]], count: int) -> np.ndarray:
    """As `Embedder` gives them: the mean over each clip's windows, shaped (clips, 1, width)."""
    each = progress(clips, "Encoding", total=count, unit="clip")
    return np.array([np.mean([*map(_pooled, windows)], axis=0) for windows in each], np.float16)[:, None]


def _pooled(window: Floats) -> Floats:
    """What a label's template weighs, without its constant."""
    trunk = shipped_trunk()
    return pooled(trunk.clip_rows(window)[None], trunk.classes)[0, :-1]
