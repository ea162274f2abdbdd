"""One run over several processes of one machine, under Lightning's DDP strategy."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from duibi.training.hardware import Hardware

_PATIENCE = timedelta(minutes=10)


class FlatGradientDDP(DDPStrategy):
    """DDP without the wrapper, since the modules all-reduce their own gradient buffer."""

    def configure_ddp(self) -> None:
        """Does nothing: every process builds the same weights from the same seed."""


class StartedProcesses(LightningEnvironment):
    """Tells Lightning its rank, and keeps it from starting this program again for the others."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self.rank

    def node_rank(self) -> int:
        return 0


def abort_group() -> None:
    """Aborts an NCCL group, which would otherwise wait long for a process that has left."""
    if torch.distributed.is_initialized() and torch.distributed.get_backend() == "nccl":
        torch.distributed.distributed_c10d._abort_process_group()


@contextmanager
def joined(first: Hardware, rank: int, meeting_place: Path) -> Iterator[Hardware]:
    """Joins the process group, which talks on loopback only, and yields this rank's hardware."""
    on_gpu = first.device.type == "cuda"
    device = torch.device("cuda", first.device.index + rank) if on_gpu else first.device
    loopback = {"linux": "lo", "darwin": "lo0"}.get(sys.platform)
    unset = {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} - os.environ.keys() if loopback else ()
    os.environ.update(dict.fromkeys(unset, str(loopback)))
    try:
        torch.distributed.init_process_group(
            "nccl" if on_gpu else "gloo",
            init_method=f"file://{meeting_place}",
            rank=rank,
            world_size=first.processes,
            timeout=_PATIENCE,
        )
        yield replace(first, device=device, rank=rank)
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
        for name in unset:
            del os.environ[name]
