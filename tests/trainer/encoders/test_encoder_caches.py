"""An entry that is damaged, but has its length, is made again."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np

from ehtnn_exporter.conversion import converters
from ehtnn_exporter.options import INT8_WEIGHTS
from ehtnn_trainer.encoders.embedding import Embedder


def test_embeddings(tmp_path, monkeypatch):
    monkeypatch.setenv("EHTNN_CACHE", str(tmp_path))
    embedder, calls = Embedder(SimpleNamespace(frontend=None, layers=1, hub="toy"), None), []
    embedder._encode = lambda windows: calls.append(1) or windows[0].astype(np.float16).tobytes()
    clips = [[np.arange(8, dtype=np.float32)]]
    first = embedder(clips, 1)
    assert np.array_equal(embedder(clips, 1), first) and len(calls) == 1
    with closing(sqlite3.connect(tmp_path / "encoders/embeddings.sqlite")) as cache, cache:
        ((entry,),) = cache.execute("SELECT value FROM rows")
        cache.execute("UPDATE rows SET value = ?", [bytes(8) + entry[8:]])
    assert np.array_equal(embedder(clips, 1), first)


def test_converted_encoders(tmp_path, monkeypatch):
    monkeypatch.setenv("EHTNN_CACHE", str(tmp_path))
    network, calls = SimpleNamespace(operations=[], weights=[]), []
    monkeypatch.setitem(converters.CONVERTERS, "tflite", lambda *_: calls.append(1) or b"a whole model")
    for _ in range(2):
        assert converters.convert(network, "tflite", INT8_WEIGHTS, ()) == b"a whole model" and len(calls) == 1
    (entry,) = (tmp_path / "encoders").iterdir()
    entry.write_bytes(bytes(4) + entry.read_bytes()[4:])
    assert converters.convert(network, "tflite", INT8_WEIGHTS, ()) == b"a whole model"
