"""Making batches ahead of the device, on as many threads as there are cores to spare."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import pairwise
from typing import Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from ehtnn.audio.samples import Floats
from ehtnn_trainer.cores import in_threads, usable_cores
from ehtnn_trainer.training.dataloader.batches import Batch
from ehtnn_trainer.training.device import usable_gpu

_MOST_THREADS = 12


class BatchSource(Protocol):
    """A batch for each step. `hardness` is the state of hard negative mining, which a checkpoint keeps."""

    size: int
    hardness: np.ndarray

    def __getitem__(self, step: int) -> Batch: ...

    def mine(self, predict: Callable[[Floats], Mapping[str, Floats]], step: int, /) -> None: ...

    def set_hardness(self, hardness: np.ndarray) -> None: ...


def prefetch(
    batches: BatchSource, steps: range, breaks: Collection[int], at_break: Callable[[int], None]
) -> Iterator[tuple[Batch, float]]:
    """Each step's batch, and the seconds that it was waited for. None is made early across a break."""
    count = min(max(1, usable_cores() - 1), _MOST_THREADS) if usable_gpu() else 1
    # The augmenter's small products gain nothing from BLAS threads, which would take cores from the back end.
    with threadpool_limits(1, "blas"):
        for start, stop in pairwise(sorted({steps.start, steps.stop, *(x for x in breaks if x in steps)})):
            if start and start in breaks:
                at_break(start)
            asked = time.perf_counter()
            for batch in in_threads(batches.__getitem__, range(start, stop), count):
                yield batch, time.perf_counter() - asked
                asked = time.perf_counter()
