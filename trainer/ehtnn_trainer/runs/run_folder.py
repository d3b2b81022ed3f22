"""A run's folder. Its parts are made aside and then moved in, so a fault leaves the earlier ones whole."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ehtnn.bundle.atomic import check_destination, replacing
from ehtnn.bundle.writer import BUNDLE_FILES
from ehtnn.errors import DataError, ExportError
from ehtnn_exporter.options import BUNDLE_FOLDER, FLOAT_FILES, FLOAT_FOLDER
from ehtnn_trainer.evaluation.report.destination import REPORT_FILE

CHECKPOINT_FOLDER = ".ehtnn-checkpoints"
_PARTS = {BUNDLE_FOLDER: BUNDLE_FILES, FLOAT_FOLDER: FLOAT_FILES}


def check_run_destination(run: Path, overwrite: bool) -> None:
    """Raise `ExportError` if writing there would replace other files, or a model unasked."""
    for name, own_files in _PARTS.items():
        check_destination(run / name, own_files, overwrite)


@contextmanager
def locked(file: Path, work: str, folder: Path) -> Iterator[None]:
    """The system frees the lock if its process is killed."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(file).acquire(timeout=0)
    except Timeout:
        raise DataError(f"Another {work} is writing to {folder}. Wait for it, or choose another.") from None
    with lock:
        yield


@contextmanager
def new_run(run: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a folder to make the parts in. Checkpoints are kept until the run is in its place."""
    (work := run / CHECKPOINT_FOLDER).mkdir(parents=True, exist_ok=True)
    with locked(work / "lock", "training", run):
        shutil.rmtree(made := work / "made", ignore_errors=True)
        made.mkdir()
        try:
            yield made
        except (ExportError, ImportError) as error:
            if not (made / FLOAT_FOLDER).exists():
                raise
            _move_in(made, run, overwrite)
            raise ExportError(
                f"{error}\nThe trained networks are kept in {run}, for `ehtnn export`."
            ) from error
        else:
            _move_in(made, run, overwrite)
        finally:
            shutil.rmtree(made, ignore_errors=True)
    shutil.rmtree(work, ignore_errors=True)


def _move_in(made: Path, run: Path, overwrite: bool) -> None:
    check_run_destination(run, overwrite)
    with ExitStack() as stack:
        for name, own_files in _PARTS.items():
            if (made / name).exists():
                shutil.move(made / name, stack.enter_context(replacing(run / name, own_files, overwrite)))
    if (made / REPORT_FILE).exists():
        (made / REPORT_FILE).replace(run / REPORT_FILE)
