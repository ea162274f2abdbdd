"""Starts the other processes of a DDP run. The process that has the job is rank 0."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import SimpleQueue

from duibi.launch.process import Event, WorkerProcess
from duibi.schema.job import Job
from duibi.training.distributed import abort_group, joined
from duibi.training.hardware import Hardware
from duibi.training.resume import Checkpointing

_LAST_WORDS_SECONDS = 3


@contextmanager
def process_group(
    job: Job, hardware: Hardware, checkpointing: Checkpointing | None
) -> Iterator[Hardware]:
    """Starts the other ranks, and yields the hardware of rank 0."""
    if hardware.processes == 1:
        yield hardware
        return
    with ExitStack() as exits:
        meeting_place = Path(exits.enter_context(tempfile.TemporaryDirectory()), "group")
        events: SimpleQueue[Event] = SimpleQueue()
        helpers = []
        for _ in range(1, hardware.processes):
            helpers.append(helper := WorkerProcess(events, hardware.device.type, {}))
            exits.callback(helper.kill)
            helper.call("session.check", job)
        ready = 0
        while ready < len(helpers):  # the group would wait long for one that cannot start
            event = events.get()
            if event.kind in ("died", "raised"):
                raise RuntimeError(f"a second process could not start: {event.value}")
            ready += event.kind == "returned"
        for rank, helper in enumerate(helpers, 1):
            helper.call("session.assist", job, hardware, rank, meeting_place, checkpointing)
        reasons: list[str] = []
        watcher = threading.Thread(target=_watch, args=(events, reasons), daemon=True)
        watcher.start()
        try:
            yield exits.enter_context(joined(hardware, 0, meeting_place))
        except RuntimeError as error:  # a broken connection says nothing of why the other left
            watcher.join(_LAST_WORDS_SECONDS)
            if reasons:
                raise RuntimeError(f"another process of the run failed: {reasons[0]}") from error
            raise
        finally:
            events.put(Event(helpers[0], "returned", None))


def _watch(events: SimpleQueue[Event], reasons: list[str]) -> None:
    """Waits for the first helper to end, and frees rank 0 from waiting for one that failed."""
    while (event := events.get()).kind in ("log", "progress"):
        pass
    if event.value:
        reasons.append(str(event.value))
        abort_group()
