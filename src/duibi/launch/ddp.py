"""The further processes of a run that several share. The one that has the job is rank 0."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue

from duibi.errors import DivergedError
from duibi.planning.planner import Job
from duibi.launch.process import WorkerProcess, Event
from duibi.launch.executor import check
from duibi.launch.progress import Watch
from duibi.launch.worker import Worker, failure_reason
from duibi.training.distributed import abort_group, joined
from duibi.training.hardware import Hardware
from duibi.training.resume import Checkpointing

_LAST_WORDS_SECONDS = 3


@contextmanager
def team(job: Job, hardware: Hardware, checkpointing: Checkpointing | None) -> Iterator[Hardware]:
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
            helper.call(check, job)
        ready = 0
        while ready < len(helpers):  # the group would wait long for one that cannot start
            event = events.get()
            if event.kind in ("died", "raised"):
                raise RuntimeError(f"a second process could not start: {event.value}")
            ready += event.kind == "returned"
        for rank, helper in enumerate(helpers, 1):
            helper.call(_assist, job, hardware, rank, meeting_place, checkpointing)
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


def _assist(
    worker: Worker,
    job: Job,
    first: Hardware,
    rank: int,
    meeting_place: Path,
    checkpointing: Checkpointing | None,
) -> str | None:
    """Returns why it failed. A divergence is for rank 0 to report, which meets it too."""
    try:
        with joined(first, rank, meeting_place) as hardware, suppress(DivergedError):
            worker.session.fit(job, hardware, Watch(), checkpointing)
    except Exception as error:
        return failure_reason(error)
    return None
