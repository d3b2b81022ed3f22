import os
from contextlib import suppress

import pytest

from ehtnn import EhtnnError
from ehtnn_exporter.environment import require_keras
from helpers import write_cnn_commands

# Before any test imports Keras, so that it computes just as the command does. The runtime's tests need none.
with suppress(EhtnnError):
    require_keras("Testing")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EHTNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def cnn_commands(tmp_path_factory):
    """The folder of a bundle of three CNNs and the VAD proposer. Copy it to change it."""
    return write_cnn_commands(tmp_path_factory.mktemp("cnn") / "commands")
