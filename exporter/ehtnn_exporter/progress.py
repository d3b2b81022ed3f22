"""Progress bars with the time left, on standard error."""

import logging
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

log = logging.getLogger("ehtnn.progress")


def progress(items: Iterable[Item], title: str, **options: Any) -> "tqdm[Item]":
    """Shown when the "ehtnn" logger is at INFO. Into a log file, it writes seldom."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        items,
        title,
        mininterval=interval,
        maxinterval=4 * interval,
        dynamic_ncols=True,
        disable=not log.isEnabledFor(logging.INFO),
        **options,
    )
