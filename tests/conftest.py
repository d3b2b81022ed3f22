import gc
import os
from contextlib import suppress

import pytest

from ehtnn import EhtnnError
from ehtnn_exporter.environment import require_keras

# The workers fill the cores already, and TensorFlow's idle threads spin. Subprocesses inherit this.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
# Importing and tracing make millions of objects and little garbage.
gc.set_threshold(50_000)

# Before any test imports Keras, so that it computes just as the command does. The runtime's tests need none.
with suppress(EhtnnError):
    require_keras("Testing")


def pytest_collection_modifyitems(items):
    """The slow files go first, so that neither worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/trainer"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EHTNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
