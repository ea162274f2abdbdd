"""The visible GPUs and who is using them, from nvidia-smi, so that looking holds none of them."""

import os
import shutil
import subprocess
from typing import NamedTuple

from duibi.errors import UserError

# Work in another container is not listed as a process, and shows only as load.
_BUSY_PERCENT, _BUSY_MEGABYTES = 50, 1024


class Gpu(NamedTuple):
    number: int  # among the visible ones, as in cuda:0
    uuid: str
    busy: bool


def visible_gpus() -> list[Gpu]:
    computing = {
        uuid
        for uuid, pid, memory in _query("compute-apps=gpu_uuid,pid,used_memory")
        # Windows lists every open window, but without its memory.
        if memory.isdigit() and pid != str(os.getpid())
    }
    states = {}
    for index, uuid, load, memory in _query("gpu=index,uuid,utilization.gpu,memory.used"):
        loaded = _at_least(load, _BUSY_PERCENT) and _at_least(memory, _BUSY_MEGABYTES)
        states[index] = uuid, loaded or uuid in computing
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus: list[Gpu] = []
    for name in states if chosen is None else map(str.strip, chosen.split(",")):
        by_uuid = (s for s in states.values() if name.startswith("GPU-") and s[0].startswith(name))
        state = states.get(name) or next(by_uuid, (name, False) if name[:4] == "MIG-" else None)
        if state is None:  # CUDA too stops at the first name that it does not know
            break
        gpus.append(Gpu(len(gpus), *state))
    return gpus


def chosen_gpus(numbers: list[int]) -> list[Gpu]:
    """Those that the user named, which count as free whoever is on them."""
    visible = visible_gpus()
    if max(numbers) >= len(visible):
        raise UserError(
            f"runtime.devices names GPU {max(numbers)}, and {len(visible)} are visible. "
            "They count from 0, within CUDA_VISIBLE_DEVICES."
        )
    return [visible[number]._replace(busy=False) for number in dict.fromkeys(numbers)]


def _at_least(reading: str, limit: int) -> bool:
    return reading.isdigit() and int(reading) >= limit


def _query(what: str) -> list[list[str]]:
    if (program := shutil.which("nvidia-smi")) is None:
        return []
    command = [program, f"--query-{what}", "--format=csv,noheader,nounits"]
    answer = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    rows = [line.split(", ") for line in answer.stdout.splitlines() if answer.returncode == 0]
    return [row for row in rows if len(row) == what.count(",") + 1]
