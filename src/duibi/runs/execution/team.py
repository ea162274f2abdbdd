"""The further processes of a run that several share. The one that has the job is rank 0."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue

from duibi.errors import DivergedError
from duibi.runs.config.plan import Job
from duibi.runs.environment import Software
from duibi.runs.execution.child import Child, Event
from duibi.runs.execution.executor import rehearse
from duibi.runs.execution.progress import Watch
from duibi.runs.execution.runner import Runner
from duibi.training.distributed import joined
from duibi.training.hardware import Hardware
from duibi.training.resume import Checkpointing


@contextmanager
def team(
    job: Job, hardware: Hardware, software: Software, checkpointing: Checkpointing | None
) -> Iterator[Hardware]:
    if hardware.processes == 1:
        yield hardware
        return
    with ExitStack() as exits:
        meeting_place = Path(exits.enter_context(tempfile.TemporaryDirectory()), "group")
        events: SimpleQueue[Event] = SimpleQueue()
        helpers = []
        for _ in range(1, hardware.processes):
            helpers.append(helper := Child(events, software, hardware.device.type, {}))
            exits.callback(helper.kill)
            helper.call(rehearse, job)
        ready = 0
        while ready < len(helpers):  # the group would wait long for one that cannot start
            event = events.get()
            if event.kind in ("died", "raised"):
                raise RuntimeError(f"a second process could not start: {event.value}")
            ready += event.kind == "returned"
        for rank, helper in enumerate(helpers, 1):
            helper.call(_assist, job, hardware, rank, meeting_place, checkpointing)
        yield exits.enter_context(joined(hardware, 0, meeting_place))


def _assist(
    runner: Runner,
    job: Job,
    first: Hardware,
    rank: int,
    meeting_place: Path,
    checkpointing: Checkpointing | None,
) -> None:
    # Rank 0 meets the same divergence, and reports it.
    with joined(first, rank, meeting_place) as hardware, suppress(DivergedError):
        runner.worker.fit(job, hardware, Watch(), checkpointing)
