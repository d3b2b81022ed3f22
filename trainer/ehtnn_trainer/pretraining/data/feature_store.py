"""Log-mel frames of whole corpora, on disk, so that memory does not grow with their hours."""

import hashlib
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from ehtnn.audio.files import read_audio
from ehtnn.audio.samples import Floats
from ehtnn.creating.augmentation import FRONTEND, levelled
from ehtnn.errors import AudioError
from ehtnn.writing import new_file
from ehtnn_exporter.progress import progress
from ehtnn_trainer.cores import in_threads
from ehtnn_trainer.pretraining.data.transcripts import Utterance


def stored_frames(utterances: Sequence[Utterance], folder: Path, *, trim: bool = True) -> list[Floats]:
    """Each utterance's `levelled` frames, as float16 views of one file. Unreadable audio has no frames."""
    if not utterances:
        return []
    sizes = [(item.path, item.span, item.path.exists() and item.path.stat().st_size) for item in utterances]
    name = folder / hashlib.sha256(ascii((sizes, trim)).encode()).hexdigest()[:16]
    index, data = name.with_suffix(".npy"), name.with_suffix(".f16")
    if not index.exists():
        folder.mkdir(parents=True, exist_ok=True)
        files = [[*group] for _, group in groupby(utterances, lambda item: item.path)]
        lengths: list[int] = []
        with new_file(data) as file:
            for parts in progress(
                in_threads(lambda x: _read(x, trim), files), "Reading", total=len(files), unit="file"
            ):
                lengths += map(len, parts)
                file.writelines(part.tobytes() for part in parts)
            file.write(bytes(2 * FRONTEND.bands))  # An empty file cannot be mapped.
        with new_file(index) as file:
            np.save(file, lengths)
    frames = np.asarray(np.memmap(data, np.float16, "r")).reshape(-1, FRONTEND.bands)
    return np.split(frames, np.cumsum(np.load(index)))[:-1]


def _read(utterances: Sequence[Utterance], trim: bool) -> list[Floats]:
    rate = FRONTEND.sample_rate
    try:
        samples = read_audio(utterances[0].path, rate)
    except AudioError:
        samples = np.zeros(0, np.float32)
    spans = (
        slice(*(round(x * rate) for x in item.span)) if item.span else slice(None) for item in utterances
    )
    return [levelled(samples[span], trim=trim) for span in spans]
