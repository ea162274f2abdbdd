"""A clock for costs, which stands still while other programs keep this thread from running."""

import time
from pathlib import Path

_SCHEDULER = Path("/proc/thread-self/schedstat")  # on Linux
_BUSY_SHARE, _BUSY_SECONDS = 0.1, 0.5


def own_seconds() -> float:
    """Wall time less this thread's waits for a core. Unlike CPU time, it counts a GPU's work."""
    while True:
        waited, now = waited_seconds(), time.perf_counter()
        if waited == waited_seconds():  # or a wait fell between the two readings
            return now - waited


def waited_seconds() -> float:
    """How long this thread has been ready to run with no core free; 0 where that is not known."""
    try:
        return int(_SCHEDULER.read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0


def was_busy(seconds: float, waited: float) -> bool:
    """Whether work that took so long waited for a core more than it would on an idle machine."""
    return waited > max(_BUSY_SHARE * seconds, _BUSY_SECONDS)
