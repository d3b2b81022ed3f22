import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EHTNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))
