"""Times a call, or a whole process with its peak memory."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ProstAttentionLib.errors import InputError

PROSTATTENTION = (sys.executable, "-m", "ProstAttentionLib")

# A child's peak memory includes its parent's at the fork, so a small process does the forking.
_MEASURE = """
import subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - started)
if sys.platform != "win32":
    import resource
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(peak / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(status)
"""


@dataclass(frozen=True)
class Timing:
    """The median of several runs."""

    name: str
    seconds: float
    peak_mb: float | None = None
    """Of the largest single process."""

    def __str__(self) -> str:
        memory = "" if self.peak_mb is None else f"{self.peak_mb:8.0f} MB"
        return f"{self.name:<52}{self.seconds:8.3f} s{memory}"


def time_process(name: str, command: Sequence[str | Path], repeats: int) -> Timing:
    """Run a command several times."""
    runs = []
    for _ in range(repeats):
        ended = subprocess.run(
            [sys.executable, "-c", _MEASURE, *command], capture_output=True, check=False
        )
        if ended.returncode:
            raise InputError(
                f"{name} ended with status {ended.returncode}; run it alone to see why."
            )
        runs.append([float(word) for word in ended.stdout.split()])
    peak_mb = max((peak for run in runs for peak in run[1:]), default=None)
    return Timing(name, statistics.median(run[0] for run in runs), peak_mb)


def time_call(name: str, action: Callable[[], object], repeats: int) -> Timing:
    """Call something once to warm it, then several times."""
    action()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return Timing(name, statistics.median(times))
