"""Chooses the device and the precision, and moves tensors there and back."""

import logging
import math
import os
import platform
import random
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from duibi.errors import UserError
from duibi.layers import Encoder, Rounding
from duibi.training.kernels import missing_kernels
from duibi.training.memory import heap_kept
from duibi.training.repeatable import RandomState, deterministic

_CHATTY_LIBRARIES = ("pytorch_lightning", "lightning_fabric", "transformers")
_EXPECTED_WARNINGS = ".*(constructed with capturable=True|have a deterministic implementation)"
_COMPILERS = {"cuda": ("CC", ("gcc", "clang", "cl")), "cpu": ("CXX", ("g++", "clang++", "cl"))}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str
    threads: int
    processes: int = 1  # that share each step of one run
    rank: int = 0
    compile: bool = False

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())

    @property
    def weight_type(self) -> torch.dtype:
        return torch.float64 if self.precision == "fp64" else torch.float32

    @property
    def half_type(self) -> torch.dtype | None:
        return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(self.precision)

    @property
    def has_graphs(self) -> bool:
        return self.device.type == "cuda"

    @property
    def tokens_at_once(self) -> int:
        """The tokens in a batch when predicting: many for a GPU, and few for a CPU's cache."""
        return 2048 if self.device.type == "cpu" else 16_384

    def rounding(self, rows: int, lengths: np.ndarray | None = None) -> Rounding:
        """A CPU pays for each filler token, and a GPU for each shape, which needs a graph.

        Given the `lengths` of all the rows that a GPU's batches are drawn from, most get one width.
        """
        if self.device.type == "cpu":
            return Rounding(rows, tokens=8, width=1)
        if lengths is None:
            return Rounding(rows, tokens=128, width=32)
        usual = np.quantile(lengths, 0.5 ** (1 / rows))  # the longest row of the median batch
        longest = max(int(lengths.max()), 1)
        widths = max(1, longest // max(int(usual), 32))
        return Rounding(rows, tokens=128, width=8 * math.ceil(longest / widths / 8))

    def autocast(self) -> torch.autocast:
        # Cached casts would go stale inside a replayed graph.
        half, cached = self.half_type, not torch.is_grad_enabled()
        return torch.autocast(self.device.type, half, half is not None, cache_enabled=cached)

    def place(self, tensors: Any) -> Any:
        return tree_map_only(torch.Tensor, self._send, tensors)

    def fetch(self, tensors: Any) -> Any:
        """Copies tensors to the host. From a GPU, it waits once for all of them."""
        is_cuda = self.device.type == "cuda"
        copies = tree_map_only(
            torch.Tensor, lambda each: each.to("cpu", non_blocking=is_cuda, copy=True), tensors
        )
        if is_cuda:
            torch.cuda.synchronize(self.device)
        return copies

    def _send(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.device.type == "cuda" and tensor.is_cpu:  # unpinned, the host would have to wait
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def gather(self, value: Any) -> list[Any]:
        """Each process's `value`, by rank."""
        values = [value] * self.processes
        if self.processes > 1:
            torch.distributed.all_gather_object(values, value)
        return values

    def seed(self, *numbers: int) -> None:
        """Seeds every generator that a model might draw from."""
        seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self.device.type in ("cuda", "mps"):
            getattr(torch, self.device.type).manual_seed(seed)

    @contextmanager
    def session(self, seed: int = 0) -> Iterator[None]:
        """Makes torch seeded, deterministic and quiet, and restores its state afterwards."""
        with ExitStack() as undo:
            undo.enter_context(_quiet())
            undo.enter_context(heap_kept())
            undo.enter_context(deterministic(self.device))
            if self.device.type == "cuda":
                os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS reads it once
                undo.enter_context(torch.cuda.device(self.device))
            undo.callback(RandomState(self.device).restore)
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self.threads)
            self.seed(seed)
            yield


def choose_hardware(
    encoder: type[Encoder],
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
    processes: int = 1,
    runs_per_device: int = 1,
    compile: bool = False,
) -> Hardware:
    """Picks the device and precision. What this encoder cannot use is ignored, for sweeps."""
    if not encoder.uses_gpu:
        device, processes = "cpu", 1
    place = _device(device, processes)
    if place.type == "cuda":
        _check_gpus(place, processes)
    if compile := compile and encoder.compilable:
        _check_compiler(place)
    if precision not in encoder.precisions:
        precision = next(each for each in encoder.precisions if _is_fast(each, place))
    threads = threads or max(1, torch.get_num_threads() // (processes * runs_per_device))
    return Hardware(place, precision, threads, processes, compile=compile)


def cuda_build() -> tuple[bool, list[str]]:
    """Whether this torch has CUDA, and the architectures that it has kernels for."""
    return torch.backends.cuda.is_built(), torch.cuda.get_arch_list()


def _is_fast(precision: str, device: torch.device) -> bool:
    if precision not in ("bf16", "fp16"):
        return True
    if device.type == "cuda":  # tensor cores came with Volta, and learnt bf16 with Ampere
        return torch.cuda.get_device_capability(device)[0] >= (8 if precision == "bf16" else 7)
    abilities = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return precision == "bf16" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def is_present(device: str) -> bool:
    place = torch.device(device)
    if place.type == "cuda":
        return (place.index or 0) < torch.cuda.device_count() and torch.cuda.is_available()
    return place.type == "cpu" or torch.backends.mps.is_available()


def _device(name: str, processes: int) -> torch.device:
    if name == "auto":
        names = ["cuda", "mps", "cpu"] if processes == 1 else ["cuda", "cpu"]
        name = next(filter(is_present, names))
    if not is_present(name):
        raise UserError(
            f"torch {torch.__version__} cannot use the device {name}. "
            "Give runtime.devices=cpu, or install a build of torch that fits the device's driver."
        )
    return torch.device("cuda:0" if name == "cuda" else name)


def _check_gpus(first: torch.device, processes: int) -> None:
    if not is_present(f"cuda:{first.index + processes - 1}"):
        raise UserError(f"runtime.processes={processes} needs as many GPUs, from {first} on.")
    for index in range(first.index, first.index + processes):
        card, capability = (
            torch.cuda.get_device_name(index),
            torch.cuda.get_device_capability(index),
        )
        if problem := missing_kernels(card, capability, torch.cuda.get_arch_list()):
            raise UserError(problem)


def _check_compiler(device: torch.device) -> None:
    variable, names = _COMPILERS.get(device.type, ("", ()))
    if names and not (os.environ.get(variable) or any(map(shutil.which, names))):
        raise UserError(
            f"runtime.compile=true needs a compiler, and none was found. Install {names[0]}, "
            "or leave that setting out."
        )


@contextmanager
def _quiet() -> Iterator[None]:
    # An encoder that needs transformers has loaded it by now; the others need not wait for it.
    bars: Any = sys.modules.get("transformers.utils.logging")
    with ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="|".join(_CHATTY_LIBRARIES))
        warnings.filterwarnings("ignore", _EXPECTED_WARNINGS)
        for library in _CHATTY_LIBRARIES:
            logger = logging.getLogger(library)
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        if bars and bars.is_progress_bar_enabled():
            undo.callback(bars.enable_progress_bar)
            bars.disable_progress_bar()
        yield
