import gc
import os
from contextlib import suppress

import pytest

from ehtnn import EhtnnError
from ehtnn.bundle.reader import SHIPPED_TRUNK
from ehtnn.creating.pretrained import Pretrained
from ehtnn.inference.engines import usable_engines
from ehtnn_exporter.environment import require_keras

# The workers fill the cores already, and TensorFlow's idle threads spin. Subprocesses inherit this.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", "1")
# Optimising would take JAX longer than the few steps do.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# Importing and tracing make millions of objects and little garbage.
gc.set_threshold(50_000)

_SLOWEST = ("tests/trainer/test_manual.py", "tests/trainer")

# Before any test imports Keras, so that it computes just as the command does. The runtime's tests need none.
with suppress(EhtnnError):
    require_keras("Testing")


def pytest_collection_modifyitems(items):
    """The slow files go first, so that neither worker is left alone with one at the end."""
    items.sort(key=lambda item: [not item.nodeid.startswith(x) for x in _SLOWEST])
    gc.freeze()


@pytest.fixture(
    scope="session",
    params=[pytest.param(name, marks=pytest.mark.each_engine) for name in usable_engines(["tflite", "onnx"])],
)
def installed_engine(request):
    """CI runs the tests that take this with every engine alone, too."""
    return request.param


@pytest.fixture(scope="session", autouse=True)
def shipped_negatives_are_unpacked_once():
    """That is most of the time of a typed phrase. All that open the shipped trunk share one state."""
    open_folder, state = Pretrained.__init__, {}

    def sharing(self, folder=SHIPPED_TRUNK):
        if folder == SHIPPED_TRUNK:
            self.__dict__ = state
        if not vars(self):
            open_folder(self, folder)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Pretrained, "__init__", sharing)
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EHTNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
