"""The visible GPUs and who is using them, from nvidia-smi, so that looking holds none of them."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from duibi.errors import UserError
from duibi.training.kernels import Capability

_WORKING_PERCENT = 10  # the load on a GPU whose process is at work
# Work in another container is not listed as a process, and a desktop's is not either.
_UNLISTED_PERCENT, _UNLISTED_MEGABYTES = 50, 1024
_SMALL_MEGABYTES, _SMALL_SHARE = 2048, 0.25  # what idle processes may hold, whichever is more


class Gpu(NamedTuple):
    number: int  # among the visible ones, as in cuda:0
    uuid: str
    busy: bool
    name: str = ""
    capability: Capability = ()


def visible_gpus() -> list[Gpu]:
    cards = _cards()
    if len({card.name for card in cards}) > 1:  # CUDA then puts the fastest first
        places = {uuid: place for place, uuid in enumerate(_cuda_order())}
        cards.sort(key=lambda card: places.get(card.uuid, len(places)))
    by_index = {str(index): card for index, card in enumerate(cards)}
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus: list[Gpu] = []
    for name in by_index if chosen is None else map(str.strip, chosen.split(",")):
        by_uuid = (card for card in cards if name.startswith("GPU-") and card.uuid.startswith(name))
        part = Gpu(0, name, False) if name.startswith("MIG-") else None
        if (card := by_index.get(name) or next(by_uuid, part)) is None:
            break  # CUDA too stops at the first name that it does not know
        gpus.append(card._replace(number=len(gpus)))
    return gpus


def chosen_gpus(numbers: list[int]) -> list[Gpu]:
    """The GPUs that the user named, which count as free whoever is on them."""
    visible = visible_gpus()
    if max(numbers) >= len(visible):
        raise UserError(
            f"runtime.devices names GPU {max(numbers)}, and {len(visible)} are visible. "
            "They count from 0, within CUDA_VISIBLE_DEVICES."
        )
    return [visible[number]._replace(busy=False) for number in dict.fromkeys(numbers)]


def _cards() -> list[Gpu]:
    """All of the machine's GPUs, in nvidia-smi's order."""
    with_process = {
        uuid
        for uuid, pid, memory in _query("compute-apps=gpu_uuid,pid,used_memory")
        # Windows lists every open window, but without its memory.
        if memory.isdigit() and pid != str(os.getpid())
    }
    fields = "uuid,name,compute_cap,compute_mode,utilization.gpu,memory.used,memory.total"
    cards, own = list[Gpu](), _own_megabytes()
    for uuid, name, version, mode, *readings in _query(f"gpu={fields}"):
        load, used, total = (int(each) if each.isdigit() else 0 for each in readings)
        held = used - own.get(uuid, 0)
        is_busy = (
            (uuid in with_process and (load >= _WORKING_PERCENT or mode == "Exclusive_Process"))
            or (load >= _UNLISTED_PERCENT and held >= _UNLISTED_MEGABYTES)
            or held > max(_SMALL_MEGABYTES, _SMALL_SHARE * total)
        )
        capability = tuple(int(part) for part in version.split(".") if part.isdigit())
        cards.append(Gpu(len(cards), uuid, is_busy, name, capability))
    return cards


def _own_megabytes() -> dict[str, int]:
    """What this process holds on each GPU. In a container nvidia-smi lists it as a stranger."""
    if not ((cuda := sys.modules.get("torch.cuda")) and cuda.is_initialized()):
        return {}
    return {
        f"GPU-{cuda.get_device_properties(number).uuid}": cuda.memory_reserved(number) >> 20
        for number in range(cuda.device_count())
    }


@cache
def _cuda_order() -> list[str]:
    command = [sys.executable, "-I", str(Path(__file__).with_name("cuda_order.py"))]
    every = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=every).stdout.split()


def _query(what: str) -> list[list[str]]:
    if (program := shutil.which("nvidia-smi")) is None:
        return []
    command = [program, f"--query-{what}", "--format=csv,noheader,nounits"]
    answer = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    rows = [line.split(", ") for line in answer.stdout.splitlines() if answer.returncode == 0]
    return [row for row in rows if len(row) == what.count(",") + 1]
