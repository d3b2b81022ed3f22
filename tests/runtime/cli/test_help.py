"""The list of commands."""

import re

from ehtnn.cli.main import main
from helpers import run_cli


def test_help_groups_every_command_in_whole_sentences_and_imports_none():
    result = run_cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1", "COLUMNS": "80"})
    _, _, listing = result.stdout.partition("\nMake a model:\n")
    assert re.findall(r"^(\S.*):$", listing, re.MULTILINE) == ["Use it", "Measure it"]
    rows = dict(re.findall(r"^  (\w+) +(.*)$", listing, re.MULTILINE))
    assert sorted(rows) == main.list_commands(None)
    assert all(re.search(r"\w\.$", summary) for summary in rows.values())
    assert "click" in result.stderr and "numpy" not in result.stderr
