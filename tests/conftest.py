import os
from contextlib import suppress

import pytest

from ehtnn import EhtnnError
from ehtnn_exporter.environment import require_keras

# Before any test imports Keras, so that it computes just as the command does. The runtime's tests need none.
with suppress(EhtnnError):
    require_keras("Testing")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EHTNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
