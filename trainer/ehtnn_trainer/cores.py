"""The cores that this process may use. It stands apart from `device`, which imports Keras."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], count: int = 0) -> Iterator[Result]:
    """In order. An executor's own `map` would queue every item at once, at over a kilobyte each."""
    count = count or usable_cores()
    with ThreadPoolExecutor(count) as threads:
        ordered = (threads.submit(work, item) for item in items)
        ahead = deque(islice(ordered, 2 * count))
        while ahead:
            result = ahead.popleft().result()
            ahead += islice(ordered, 1)
            yield result
