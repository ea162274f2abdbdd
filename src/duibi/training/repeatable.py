"""The process-wide state that a run's bits depend on: random generators and torch's switches."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch


class RandomState:
    """A copy of the state of every random generator that a model might draw from."""

    def __init__(self, device: torch.device) -> None:
        self.python, self.numpy = random.getstate(), np.random.get_state()
        generators = [torch.default_generator]
        if device.type == "cuda":
            torch.cuda.init()
            generators.append(torch.cuda.default_generators[device.index])
        self.torch = [(generator, generator.get_state()) for generator in generators]

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        for generator, state in self.torch:
            generator.set_state(state)


@contextmanager
def deterministic(device: torch.device) -> Iterator[None]:
    """Turns on torch's deterministic kernels, whatever the user's program has set."""
    with ExitStack() as undo:
        undo.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
        # MPS objects to every atomic sum, even to the zeros that padding adds.
        torch.set_deterministic_debug_mode("warn" if device.type == "mps" else "error")
        for owner, switch in [
            (torch.utils.deterministic, "fill_uninitialized_memory"),
            (torch.backends.cudnn, "benchmark"),
        ]:
            undo.callback(setattr, owner, switch, getattr(owner, switch))
            setattr(owner, switch, False)
        undo.enter_context(_full_fp32())
        # torch hands some products to Triton, which needs a C compiler and compiles mid-run.
        if device.type == "cuda" and (native := getattr(torch.backends, "python_native", None)):
            undo.enter_context(native.triton.disabled())
        yield


@contextmanager
def _full_fp32() -> Iterator[None]:
    """No TF32 or bf16 in the place of fp32. By default cuDNN's LSTMs and convolutions use TF32.

    torch has a switch for each operator and two older ones, and raises where they disagree.
    """
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    operators = [
        cudnn.rnn,
        cudnn.conv,
        backends.cuda.matmul,
        mkldnn.rnn,
        mkldnn.conv,
        mkldnn.matmul,
    ]
    before = [operator.fp32_precision for operator in operators]
    cudnn.allow_tf32 = False
    for operator in operators:
        operator.fp32_precision = "ieee"
    matmul = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(matmul)
        cudnn.allow_tf32 = before[0] == "tf32"
        for operator, precision in zip(operators, before, strict=True):
            operator.fp32_precision = "none"  # it follows the global switch again, if it did
            if operator.fp32_precision != precision:
                operator.fp32_precision = precision
