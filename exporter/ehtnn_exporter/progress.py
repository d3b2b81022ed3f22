"""Progress on standard error: a bar in a terminal, and one line for each stage in a log."""

import logging
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

log = logging.getLogger("ehtnn.progress")


def progress(items: Iterable[Item], title: str, **options: Any) -> "tqdm[Item]":
    """Shown when the "ehtnn" logger is at INFO. `options` are tqdm's, such as `total` and `unit`."""
    has_bar = log.isEnabledFor(logging.INFO) and sys.stderr.isatty()
    bar = tqdm(items, title, mininterval=0.2, dynamic_ncols=True, disable=not has_bar, **options)
    if not has_bar:
        count = (
            f": {bar.total} {options['unit']}{'s' * (bar.total != 1)}"
            if bar.total and "unit" in options
            else ""
        )
        log.info("%s%s.", title, count)
    return bar
