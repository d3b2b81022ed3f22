"""What a whole command costs, on Linux."""

import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

import click

EHTNN = [sys.executable, "-m", "ehtnn"]
# A child's peak memory counts its parent's, so a small process starts each command.
_LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    megabytes: float
    log: str


def cost(command: Sequence[object]) -> Cost:
    result = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True
    )
    if result.returncode:
        raise click.ClickException(result.stderr[-500:])
    cpu_seconds, seconds, megabytes = map(float, result.stdout.split())
    return Cost(cpu_seconds, seconds, megabytes, result.stderr)
