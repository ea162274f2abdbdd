"""What a job needs of the machine, as found before it is trained."""

from collections.abc import Sequence
from typing import NamedTuple


class Needs(NamedTuple):
    gpu: bool
    disk_bytes: int
    torch_has_cuda: bool = True
    architectures: Sequence[str] = ()  # of the GPUs that torch has kernels for


class RunEstimate(NamedTuple):
    seconds: float
    disk_bytes: int
