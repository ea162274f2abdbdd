"""A long-lived worker process, as its parent sees it.

It is a plain subprocess, since multiprocessing would run the user's script again in it. It ends
as soon as its input closes, so it cannot outlive a parent that was killed.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, Literal, NamedTuple

import psutil

# Ctrl-C reaches the whole terminal, and is the parent's to handle.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "import gc; gc.disable(); from duibi.launch.worker_main import serve; serve()"
)


class Event(NamedTuple):
    process: WorkerProcess
    kind: Literal["progress", "log", "freed", "returned", "raised", "died"]
    value: Any


class WorkerProcess:
    def __init__(
        self,
        events: SimpleQueue[Event],
        device: str | None,
        environment: Mapping[str, str],
    ) -> None:
        path = {"PYTHONPATH": os.pathsep.join(sys.path)}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **path, **environment},
        )
        assert self.process.stdin
        assert self.process.stdout
        self._input = self.process.stdin
        # A pickler remembers what it has sent, so a dataset crosses once for all its runs.
        self._pickler = pickle.Pickler(self._input)
        threading.Thread(
            target=self._listen, args=(self.process.stdout, events), daemon=True
        ).start()
        self._send((device, logging.getLogger("duibi").getEffectiveLevel()))

    def call(self, method: str, *arguments: Any) -> None:
        """Starts a method of its Worker, such as `session.check`. An Event tells how it ended."""
        self._send((method, arguments))

    def kill(self) -> None:
        kill_family(self.process.pid)
        self.process.wait()
        with suppress(OSError):
            self._input.close()

    def _send(self, message: Any) -> None:
        with suppress(OSError):  # it has died, which _listen reports
            self._pickler.dump(message)
            self._input.flush()

    def _listen(self, output: IO[bytes], events: SimpleQueue[Event]) -> None:
        with output, suppress(EOFError, pickle.UnpicklingError):
            while True:
                events.put(Event(self, *pickle.load(output)))
        code = self.process.wait()
        cause = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        hint = ", as happens when memory runs out" if cause.endswith("SIGKILL") else ""
        events.put(Event(self, "died", f"its worker process {cause}{hint}"))


def kill_family(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
