import shutil

import pytest

import ehtnn
from keywords import COMMAND, WAKE, copy_clips


@pytest.fixture(scope="session")
def enrolled_folder(tmp_path_factory):
    """Two phrases, from five recordings each."""
    folder = tmp_path_factory.mktemp("enrolled")
    clips = copy_clips(folder / "clips", {WAKE: WAKE, COMMAND: COMMAND})
    return ehtnn.create(output=folder / "model", clips=clips).bundle


@pytest.fixture(scope="session")
def enrolled(enrolled_folder):
    return ehtnn.load(enrolled_folder)


@pytest.fixture
def keyword_bundle(enrolled_folder, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(enrolled_folder, tmp_path / "model")
