"""Running jobs side by side. TensorFlow's settings are fixed at import, so each needs a new process."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from tqdm import tqdm

from ehtnn.errors import EhtnnError
from ehtnn.text import printable
from ehtnn_exporter.progress import progress
from ehtnn_trainer.cores import usable_cores
from ehtnn_trainer.papers.comparison.job import Job

_THREAD_VARIABLES = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")
_KILLED = "Its process ended early, most likely for want of memory. Resume with --jobs 1."


def run_jobs(jobs: Sequence[Job], at_once: int) -> None:
    """An executor would do, but it can hang when Ctrl-C comes while it replaces a worker."""
    threads = max(1, usable_cores() // max(1, min(at_once, len(jobs))))
    context, waiting = multiprocessing.get_context("spawn"), deque(jobs)
    running: dict[Any, tuple[Job, BaseProcess]] = {}
    try:
        for _ in progress(jobs, "Systems trained", unit="system") if jobs else ():
            while waiting and len(running) < at_once:
                job, (ours, theirs) = waiting.popleft(), context.Pipe(duplex=False)
                worker = context.Process(target=_work, args=(job, threads, theirs), daemon=True)
                worker.start()
                theirs.close()
                running[ours] = job, worker
            ended: Any = wait(running)[0]
            job, process = running.pop(ended)
            with ended:
                try:
                    problem = ended.recv()
                except EOFError:
                    problem = _KILLED
            process.join()
            if problem:
                raise EhtnnError(f"{printable(job.system.name)}: {problem}")
    finally:
        for _, process in running.values():
            process.terminate()
            process.join()


def _work(job: Job, threads: int, parent: Connection) -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C, and ends its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a worker that is ended would leak.
    os.environ |= dict.fromkeys(_THREAD_VARIABLES, str(threads)) | {"TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    threadpool_limits(threads)
    try:
        job.run()
    except (EhtnnError, OSError) as error:
        parent.send(str(error))
    except Exception as error:  # The command line hides a worker's standard error.
        parent.send(f"It failed with {error!r}. EHTNN_DEBUG=1 shows where.")
        raise
    else:
        parent.send(None)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
