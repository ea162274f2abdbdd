"""A user's module that goes wrong in the way that its config asks for."""

import os
import signal
import time
from pathlib import Path

import torch

CONFIG = """# @package _global_
defaults: [attention_pool, _self_]
epochs: 1
model:
  encoder:
    module: {_target_: faulty.Faulty, fault: none}
"""


class Faulty(torch.nn.Module):
    def __init__(self, size, fault, **_):
        super().__init__()
        if fault == "config":
            raise ValueError("a setting that this module dislikes")
        self.fault, self.width, self.embedding = fault, 4, torch.nn.Embedding(size, 4)

    def forward(self, ids, mask):
        print("a user's print")
        Path(f"{self.fault}.started").touch()
        second = torch.distributed.is_initialized() and torch.distributed.get_rank() == 1
        if self.fault == "memory" or (self.fault == "second_memory" and second):
            torch.empty(2**50, device=ids.device)
        if self.fault == "death":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "sleep":
            time.sleep(600)
        pooled = self.embedding(ids).mean(dim=1)
        return pooled * torch.nan if self.fault == "no_number" else pooled
