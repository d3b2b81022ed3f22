"""Mixing batches ahead of the device. Mixing holds Python's lock, so a GPU needs processes to feed it."""

import mmap
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import numpy as np

from ehtnn.audio.samples import Floats
from ehtnn_trainer.cores import in_threads

Batch = tuple[Floats, Floats]
Mix = Callable[[int], Batch]

_worker: list[tuple[Mix, Floats]] = []


def batches_ahead(mix: Mix, numbers: range, workers: int) -> Iterator[Batch]:
    """`mix` of each number, in order. A batch's frames are valid only until the next batch is taken."""
    if workers < 2 or not numbers or sys.platform != "linux":
        yield from in_threads(mix, numbers, workers)
        return
    first = mix(numbers[0])
    # Forked workers share the corpus and these slots. A pipe would carry frames too slowly.
    count = 2 * workers
    slots = np.frombuffer(mmap.mmap(-1, count * first[0].nbytes), np.float32).reshape(count, *first[0].shape)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start, (mix, slots)) as pool:
        ordered = (pool.submit(_mix_into_slot, number) for number in numbers[1:])
        with warnings.catch_warnings(action="ignore"):  # Of forking a back end, which workers never call.
            ahead = deque(islice(ordered, count))
        yield first
        for number in numbers[1:]:
            yield slots[number % count], ahead.popleft().result()
            ahead += islice(ordered, 1)


def _start(mix: Mix, slots: Floats) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker.append((mix, slots))
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _mix_into_slot(number: int) -> Floats:
    mix, slots = _worker[0]
    slots[number % len(slots)], phones = mix(number)
    return phones
