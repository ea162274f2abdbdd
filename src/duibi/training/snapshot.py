"""Undoes a step, and compares what two runs of it left, for the check of a CUDA graph."""

from collections.abc import Iterable

import torch
from torch import Tensor

from duibi.training.repeatable import RandomState

_ALIGNMENT = 16  # bytes
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32}


class Snapshot:
    """Tensors and random generators, kept on the host so that they take no memory of the device.

    All snapshots share one buffer, since pinning memory is slow: only the latest can be restored.
    """

    _buffer = torch.empty(0, dtype=torch.uint8)

    def __init__(self, tensors: Iterable[Tensor], device: torch.device) -> None:
        self.tensors, self.random_state = [each.detach() for each in tensors], RandomState(device)
        sizes = [-(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT for tensor in self.tensors]
        if len(Snapshot._buffer) < (total := sum(sizes)):
            is_cuda = device.type == "cuda"
            Snapshot._buffer = torch.empty(total, dtype=torch.uint8, pin_memory=is_cuda)
        self.copies = [
            room[: tensor.nbytes].view(tensor.dtype).view(tensor.shape).copy_(tensor)
            for tensor, room in zip(self.tensors, self._buffer[:total].split(sizes), strict=True)
        ]

    def restore(self) -> None:
        for tensor, copy in zip(self.tensors, self.copies, strict=True):
            tensor.copy_(copy)
        self.random_state.restore()


def checksums(tensors: Iterable[Tensor]) -> list[int]:
    """The sum of each tensor's bits, read as integers, so that NaN equals itself."""
    bits = (each.detach().flatten().view(_INTEGERS[min(each.itemsize, 4)]) for each in tensors)
    return torch.stack([each.sum(dtype=each.dtype).int() for each in bits]).tolist()
