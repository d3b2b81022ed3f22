"""Whether a report can be written, asked before the work that it reports on."""

from importlib.util import find_spec
from pathlib import Path

from ehtnn.errors import UsageError, missing_extra

REPORT_FILE = "report.html"
_SIGNATURE = b'<meta name="generator" content="ehtnn">'


def check_report_destination(path: Path, overwrite: bool) -> None:
    """Only a report of ours is ever replaced."""
    if not (find_spec("jinja2") and find_spec("PIL")):
        raise missing_extra("report", "A report")
    if not path.exists():
        return
    with path.open("rb") as file:
        if _SIGNATURE not in file.read(500):
            raise UsageError(f"{path} exists and is no report of ehtnn's. Move it, or choose another place.")
    if not overwrite:
        raise UsageError(f"{path} already exists. Choose another name, or pass --overwrite.")
