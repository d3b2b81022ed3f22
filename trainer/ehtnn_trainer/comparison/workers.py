"""Running jobs side by side. TensorFlow's settings are fixed at import, so each needs a new process."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from tqdm import tqdm

from ehtnn.errors import EhtnnError
from ehtnn.terminal import printable
from ehtnn_exporter.progress import progress
from ehtnn_trainer.comparison.job import Job

_THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")

log = logging.getLogger("ehtnn.trainer")


def run_jobs(jobs: Sequence[Job], at_once: int) -> None:
    if not jobs:
        return
    at_once, others = min(at_once, len(jobs)), set(multiprocessing.active_children())
    threads, context = max(1, usable_cores() // at_once), multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(at_once, context, _start_worker, (threads,), max_tasks_per_child=1)
    try:
        running = {pool.submit(job.run): job for job in jobs}
        for future in progress(as_completed(running), "Systems trained", total=len(jobs), unit="system"):
            job = running[future]
            try:
                future.result()
            except EhtnnError as error:
                raise EhtnnError(f"{printable(job.system.name)}: {error}") from error
    except BrokenProcessPool as error:
        raise EhtnnError(
            "A training process was killed, most likely for want of memory. Resume with --jobs 1."
        ) from error
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a worker that is ended would leak.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ |= dict.fromkeys(_THREAD_VARIABLES, str(threads)) | {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    threadpool_limits(threads)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
