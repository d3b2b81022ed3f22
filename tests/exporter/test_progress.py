"""Progress on a terminal and in a log."""

import logging
import sys

import pytest

from ehtnn_exporter.progress import progress


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_terminal_gets_a_bar_and_a_log_gets_one_line(capsys, caplog, monkeypatch, is_terminal):
    caplog.set_level(logging.INFO, "ehtnn")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert sum(progress([1] * 1_200, "Decoding", unit="file")) == 1_200
    assert ("100%" in capsys.readouterr().err) == is_terminal
    assert caplog.messages == ([] if is_terminal else ["Decoding: 1200 files."])
