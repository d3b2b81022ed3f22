"""The embedding of each clip at each layer of an encoder. It is the slow part, so every result is cached."""

import hashlib
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from itertools import islice

import keras
import numpy as np
from threadpoolctl import threadpool_limits

from ehtnn.audio.samples import Floats
from ehtnn.cache import private_cache, verified, with_checksum
from ehtnn.errors import DataError
from ehtnn.inference.engines import choose_engine
from ehtnn.inference.stages import RunnerPool
from ehtnn_exporter.options import INT8_WEIGHTS
from ehtnn_exporter.progress import progress
from ehtnn_trainer.cores import usable_cores
from ehtnn_trainer.encoders.checkpoint import Checkpoint
from ehtnn_trainer.encoders.whisper import ENCODER, FEWEST_FRAMES, MOST_FRAMES, pooled_encoder
from ehtnn_trainer.training.device import usable_gpu

_CACHE_VERSION = 1
_CLIPS_AT_ONCE = 64


class Embedder:
    def __init__(self, checkpoint: Checkpoint, most_layers: int | None) -> None:
        self._checkpoint, self._frontend = checkpoint, checkpoint.frontend
        self._layers = min(checkpoint.layers, most_layers or checkpoint.layers)
        self._identity = ascii((_CACHE_VERSION, checkpoint.hub, self._layers)).encode()

    def __call__(self, clips: Iterable[Sequence[Floats]], count: int) -> np.ndarray:
        """The mean over each clip's windows, shaped (clips, layers, width), in a mapped file."""
        folder = private_cache("encoders")
        with tempfile.TemporaryFile(dir=folder) as file:
            try:
                with closing(sqlite3.connect(folder / "embeddings.sqlite", timeout=600)) as cache:
                    cache.execute("CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, value BLOB)")
                    for row in progress(self._rows(iter(clips), cache), "Encoding", total=count, unit="clip"):
                        file.write(row)
            except sqlite3.Error as error:
                raise DataError(
                    f"Cannot use the cache in {folder} ({error}). Delete it, or free some room."
                ) from error
            file.flush()
            return np.asarray(np.memmap(file, np.float16, "r")).reshape(count, self._layers, -1)

    def key(self, windows: Sequence[Floats]) -> bytes:
        return hashlib.sha256(b"|".join([self._identity, *(item.tobytes() for item in windows)])).digest()

    def _rows(self, clips: Iterator[Sequence[Floats]], cache: sqlite3.Connection) -> Iterator[bytes]:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(usable_cores()) as threads:
            while batch := [(self.key(windows), windows) for windows in islice(clips, _CLIPS_AT_ONCE)]:
                marks, keys = ",".join("?" * len(batch)), [key for key, _ in batch]
                stored = cache.execute(f"SELECT key, value FROM rows WHERE key IN ({marks})", keys)
                rows = {key: row for key, entry in stored if (row := verified(entry))}
                if missing := {key: windows for key, windows in batch if key not in rows}:
                    made = dict(zip(missing, threads.map(self._encode, missing.values()), strict=True))
                    entries = ((key, with_checksum(row)) for key, row in made.items())
                    with cache:
                        cache.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?)", entries)
                    rows |= made
                yield from map(rows.__getitem__, keys)

    @cached_property
    def _encode(self) -> Callable[[Sequence[Floats]], bytes]:
        network, frontend = pooled_encoder(self._checkpoint, range(self._layers)), self._frontend
        if keras.backend.backend() == "tensorflow" and not usable_gpu():
            # On a CPU, the int8 file is twice as fast as Keras, and it is what the nodes will read in use.
            from ehtnn_exporter.conversion.converters import convert

            content = convert(network, "tflite", INT8_WEIGHTS, ())
            pool = RunnerPool(lambda _: choose_engine(["tflite"]).open(content))
        else:
            pool = RunnerPool(lambda _: lambda x: [keras.ops.convert_to_numpy(network(x))])

        def encode(windows: Sequence[Floats]) -> bytes:
            inputs = [frontend.fit(frontend(window), FEWEST_FRAMES, MOST_FRAMES) for window in windows]
            runners = pool.borrow()
            try:
                outputs = [runners[ENCODER](frames[None, ..., None])[0] for frames in inputs]
            finally:
                pool.give_back(runners)
            return np.mean(outputs, axis=0).astype(np.float16).tobytes()

        return encode
