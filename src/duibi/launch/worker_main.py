"""The program that a worker process runs: it calls its Worker's methods as it is told to."""

import gc
import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from queue import SimpleQueue
from typing import IO, Any

from duibi.config.software import Software
from duibi.errors import StoreError, UserError
from duibi.launch.progress import Progress
from duibi.launch.worker import Worker, finish

_ADVANCE_SECONDS = 0.25


class _Relay(logging.Handler, Progress):
    def __init__(self, output: IO[bytes]) -> None:
        super().__init__()
        self.output, self.writing, self.advanced = output, threading.Lock(), 0.0

    def send(self, kind: str, value: Any) -> None:
        with self.writing, suppress(OSError):  # the parent is gone, and this process soon too
            self.output.write(pickle.dumps((kind, value)))
            self.output.flush()

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.levelno, self.format(record)))

    def started(self, run: str, name: str, model: str) -> None:
        self.send("progress", ("started", (run, name, model)))

    def advance(self, run: str, step: int, steps: int) -> None:
        if time.monotonic() - self.advanced > _ADVANCE_SECONDS:
            self.advanced = time.monotonic()
            self.send("progress", ("advance", (run, step, steps)))


def serve() -> None:
    relay = _Relay(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what a user's model prints must not enter the pipe
    sys.stdout = sys.stderr
    source, messages = os.fdopen(os.dup(0), "rb"), SimpleQueue[Sequence[Any]]()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows a DLL's load would wait for our read
    threading.Thread(target=_receive, args=(source, messages), daemon=True).start()
    device, level = messages.get()
    logger = logging.getLogger("duibi")
    logger.handlers, logger.propagate = [relay], False
    logger.setLevel(level)
    worker = Worker(Software(), relay, device)
    worker.session  # noqa: B018 (loads the libraries)
    gc.freeze()  # the collection before each run then need not walk through them
    gc.enable()
    sys.setswitchinterval(1e-4)  # each call to torch may have to wait this long for the storing
    threading.excepthook, storing = _die, None
    while True:
        method, arguments = messages.get()
        storing = _call(relay, partial(attrgetter(method)(worker), *arguments), storing)


def _call(
    relay: _Relay, work: Callable[[], Any], earlier: threading.Thread | None
) -> threading.Thread | None:
    """Runs `work`, and sends its outcome to the parent.

    If `work` gives Stages, their second half goes to a thread, which is returned.

    The `earlier` such thread ends first, so that answers come in the order of the calls.
    """
    try:
        kind, value = "returned", work()
        if isinstance(value, Generator):
            next(value)
            kind = "freed"
    except StopIteration as end:
        value = end.value
    except (UserError, StoreError) as error:
        kind, value = "raised", type(error)(str(error))
    if earlier:
        earlier.join()
    relay.send(kind, None if kind == "freed" else value)
    if kind != "freed":
        return None
    thread = threading.Thread(target=_call, args=(relay, partial(finish, value), None))
    thread.start()
    return thread


def _die(fault: threading.ExceptHookArgs) -> None:
    """Ends the process when a thread fails, or the parent would wait for ever for its answer."""
    threading.__excepthook__(fault)
    os._exit(1)


def _receive(source: IO[bytes], messages: SimpleQueue[Sequence[Any]]) -> None:
    unpickler = pickle.Unpickler(source)
    try:
        while True:
            messages.put(unpickler.load())
    finally:
        os._exit(0)
