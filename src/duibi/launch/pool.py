"""Worker processes on this machine: some for each free GPU, and some for the CPU."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from duibi.errors import UserError
from duibi.launch.executor import Executor
from duibi.launch.gpus import Gpu, chosen_gpus, visible_gpus
from duibi.launch.needs import Needs, RunEstimate
from duibi.launch.process import Event, WorkerProcess
from duibi.launch.worker import Worker
from duibi.schema.job import Job
from duibi.schema.record import Result
from duibi.schema.settings import Runtime
from duibi.store.owners import close_abandoned
from duibi.training.kernels import missing_kernels

log = logging.getLogger(__name__)

_LOOK_SECONDS = 10  # between looks for a GPU that has become free


@dataclass
class Slot:
    """Room for one run at a time. Its process starts with the first, and stays."""

    gpus: list[Gpu]
    process: WorkerProcess | None = None
    job: Job | None = None
    storing: Job | None = None  # the run before, which no longer needs the device

    @property
    def stores_aside(self) -> bool:
        """Whether a run is stored while the next one trains.

        On a CPU the storing would slow the next run, and distort its cost.
        """
        return bool(self.gpus)


class ProcessPool(Executor):
    def __init__(self, worker: Worker, runtime: Runtime, gpus: list[Gpu]) -> None:
        super().__init__(worker)
        self.runtime, self.gpus = runtime, gpus
        self.slots = [Slot([]) for _ in range(runtime.runs_per_device)]
        self.events: SimpleQueue[Event] = SimpleQueue()
        self._next_look, self._said_waiting = 0.0, False

    def expect(self, jobs: Sequence[Job]) -> None:
        """Starts the workers while the jobs are checked, since each takes seconds to start."""
        neural = sum(job.expense > 0 for job in jobs)
        if neural and self.gpus and "+cpu" not in self.worker.software.libraries["torch"]:
            self._take_free_gpus()
        on_gpus = [slot for slot in self.slots if slot.gpus][:: self.runtime.runs_per_device]
        for slot in [self.slots[0], *on_gpus[:neural]]:
            self._process(slot)

    def estimate(self, job: Job) -> RunEstimate | str:
        while (slot := self._free_slot(job)) is None:
            time.sleep(0.2)
        return self._ask(slot, "session.estimate", job).value

    def runs_at_once(self, job: Job) -> int:
        """How many such jobs progress at full speed together: one for each device."""
        devices = {slot.gpus[0] for slot in self.slots if slot.gpus}
        return max(1, len(devices)) if self._wants_gpu(job) else 1

    def next(self) -> tuple[Job, Result]:
        while True:
            self._hand_out()
            if (ended := self._listen()) is None:
                continue
            slot, job, event = ended
            result = self.worker.failure(job, event.value) if event.kind == "died" else event.value
            if result is None:
                self._put_off(job)
                continue
            if result.error and not result.error.startswith("diverged") and not slot.job:
                self._retire(slot)  # a CUDA error, for one, spoils its process for good
            return job, result

    def close(self) -> None:
        for slot in self.slots:
            self._retire(slot)

    def _check(self, job: Job) -> Needs:
        event = self._ask(self.slots[0], "session.check", job)
        needs = event.value if event.kind == "returned" else Needs(job.expense > 0, 0)
        if needs.gpu and self.gpus and not needs.torch_has_cuda:
            problem = "There is a GPU, but this build of torch has no CUDA"
            if self.runtime.devices != "auto":
                raise UserError(f"{problem}. Install one that has, or give runtime.devices=cpu.")
            log.warning("%s, so the CPU is used", problem)
            return needs._replace(gpu=False)
        if needs.gpu and self.gpus:
            self._leave_unfit_gpus(needs.architectures)
        if needs.gpu and self.gpus and len(self._usable()) < self.runtime.processes:
            raise UserError(
                f"runtime.processes={self.runtime.processes} needs as many GPUs, "
                f"and has {len(self._usable())}."
            )
        return needs

    def _leave_unfit_gpus(self, architectures: Sequence[str]) -> None:
        """Drops each GPU that torch has no kernels for, or raises if none can replace it."""
        for gpu in self._usable():
            if problem := missing_kernels(gpu.name, gpu.capability, architectures):
                self.gpus = [each for each in self.gpus if each.uuid != gpu.uuid]
                if self.runtime.devices != "auto" or not self.gpus:
                    raise UserError(problem)
                log.warning("GPU %d is left out. %s", gpu.number, problem)
                for slot in [s for s in self.slots if gpu.uuid in {g.uuid for g in s.gpus}]:
                    self._retire(slot)
                    self.slots.remove(slot)
                self._next_look = 0.0

    def _hand_out(self) -> None:
        full: set[bool] = set()
        for job in self._ready():
            if (kind := self._wants_gpu(job)) in full:
                continue
            if slot := self._free_slot(job):
                self.waiting.remove(job)
                self._start(slot, "stages" if slot.stores_aside else "run_job", job)
            else:
                full.add(kind)

    def _wants_gpu(self, job: Job) -> bool:
        return bool(self.gpus) and self.needs[job.kind].gpu

    def _free_slot(self, job: Job) -> Slot | None:
        wanted = self._wants_gpu(job)
        if wanted and time.monotonic() >= self._next_look:
            self._take_free_gpus()
        idle = [slot for slot in self.slots if slot.job is None and bool(slot.gpus) == wanted]
        at_work = [slot.gpus for slot in self.slots if slot.job]
        return min(idle, key=lambda s: (at_work.count(s.gpus), s.process is None), default=None)

    def _usable(self) -> list[Gpu]:
        if isinstance(devices := self.runtime.devices, list):
            return chosen_gpus(devices)
        return [gpu for gpu in visible_gpus() if gpu.uuid in {each.uuid for each in self.gpus}]

    def _take_free_gpus(self) -> None:
        ours, size = {gpu.uuid for slot in self.slots for gpu in slot.gpus}, self.runtime.processes
        if len(ours) == len(self.gpus):
            return
        others = [gpu for gpu in self._usable() if gpu.uuid not in ours]
        free = [gpu for gpu in others if not gpu.busy]
        free = free[: len(free) - len(free) % size]
        for start in range(0, len(free), size):
            self.slots += [
                Slot(free[start : start + size]) for _ in range(self.runtime.runs_per_device)
            ]
        busy = ", ".join(str(gpu.number) for gpu in others if gpu.busy)
        if free:
            taken = ", ".join(str(gpu.number) for gpu in free)
            log.info("Using GPU %s%s", taken, f"; others are computing on {busy}" if busy else "")
        elif not ours and not self._said_waiting:
            self._said_waiting = True
            log.warning(
                "Waiting for a free GPU: others are computing on %s. "
                "To start now, give runtime.devices=0 or runtime.devices=cpu",
                busy,
            )
        self._next_look = time.monotonic() + _LOOK_SECONDS

    def _start(self, slot: Slot, method: str, job: Job) -> None:
        slot.job = job
        self._process(slot).call(method, job)

    def _process(self, slot: Slot) -> WorkerProcess:
        if slot.process is None:
            device, environment = None, {}
            if self.gpus:  # a worker sees its own GPUs alone, and the CPU's workers see none
                device = "cuda" if slot.gpus else "cpu"
                environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in slot.gpus)
            slot.process = WorkerProcess(self.events, device, environment)
        return slot.process

    def _ask(self, slot: Slot, method: str, job: Job) -> Event:
        """Calls a worker and waits for that answer alone, so no run may be under way."""
        self._start(slot, method, job)
        while (ended := self._listen()) is None:
            pass
        return ended[2]

    def _listen(self) -> tuple[Slot, Job, Event] | None:
        """Handles one event, and returns it if it ends a call."""
        try:
            event = self.events.get(timeout=0.2)
        except Empty:
            return None
        slot = next((slot for slot in self.slots if slot.process is event.process), None)
        if event.kind == "log":
            log.log(event.value[0], "%s", event.value[1])
        elif event.kind == "progress":
            getattr(self.worker.progress, event.value[0])(*event.value[1])
        elif event.kind == "raised":
            raise event.value
        elif slot and event.kind == "freed":
            slot.storing, slot.job = slot.job, None
        elif slot:
            return self._end(slot, event)
        return None

    def _end(self, slot: Slot, event: Event) -> tuple[Slot, Job, Event] | None:
        if event.kind == "died":
            self._retire(slot)
            if slot.job and slot.storing:  # the run in training is the likelier cause
                experiment, died = slot.storing.experiment, "its process died"
                close_abandoned(self.worker.store, experiment, died, "KILLED", slot.storing.hash)
                self.add(slot.storing)
                slot.storing = None
        if job := slot.storing:
            slot.storing = None
        else:
            job, slot.job = slot.job, None
        return (slot, job, event) if job else None

    def _retire(self, slot: Slot) -> None:
        if slot.process:
            slot.process.kill()
            slot.process = None
