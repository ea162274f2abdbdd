"""What every contender shares. Each runs in a process of its own, and prints one line of JSON."""

import json
import re
import sys
import time
from pathlib import Path


def serve(*functions) -> None:
    """Calls the function that the command line names, with the work described there."""
    name, work = sys.argv[1], json.loads(sys.argv[2])
    found = {function.__name__: function for function in functions}[name](**work)
    print(json.dumps(found or {}))


def read_rows(file: str) -> dict[str, list[dict]]:
    return json.loads(Path(file).read_bytes())


def _peak_bytes() -> int:
    """Linux's own high-water mark, since getrusage's starts from the parent's; elsewhere 0."""
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text("utf-8"))
    return 1024 * int(found[1]) if found else 0


class TimedEnoughError(BaseException):
    """Not an Exception, which duibi would record as a failed run."""


class Stopwatch:
    """Times `steps` training steps after the first `skip`, and sees how far the memory grows."""

    def __init__(self, skip: int, steps: int) -> None:
        self.skip, self.steps, self.times, self.before = skip, steps, [], _peak_bytes()

    def step(self, number: int) -> None:
        import torch

        if number not in (self.skip, self.skip + self.steps):
            return
        on_gpu = torch.cuda.is_available()
        if torch.accelerator.is_available():
            torch.accelerator.synchronize()
        self.times.append(time.perf_counter())
        if len(self.times) == 2:
            host = _peak_bytes() - self.before
            self.found = {
                "time": 1000 * (self.times[1] - self.times[0]) / self.steps,
                "memory": (torch.cuda.max_memory_reserved() if on_gpu else host) / 1e9,
            }
            raise TimedEnoughError
