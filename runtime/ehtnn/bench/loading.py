"""The cost of loading a model, which only a new process can show."""

import json
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from ehtnn.errors import EhtnnError


def measure_loading(model: str, engine: str) -> tuple[float, float | None]:
    """Seconds from the first import to a loaded model, and the peak of resident megabytes if it is known."""
    result = subprocess.run(
        [sys.executable, "-m", __spec__.name, model, engine], capture_output=True, text=True
    )
    if result.returncode:
        raise EhtnnError(f"A new process could not load {model}. Is there enough memory?")
    seconds, megabytes = json.loads(result.stdout)
    return round(seconds, 3), megabytes and round(megabytes, 1)


def _peak_megabytes() -> float | None:
    # Linux's getrusage would count the parent's memory as well.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1_024 / 1e6
    if find_spec("resource"):
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None


if __name__ == "__main__":
    began = time.perf_counter()
    from ehtnn import load

    load(sys.argv[1], engine=sys.argv[2])
    print(json.dumps([time.perf_counter() - began, _peak_megabytes()]))
