"""A run's memory: held between its steps, and measured whatever ran before it in the process."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import psutil
import torch

_SAMPLE_SECONDS = 0.05
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameters
_LARGEST_IN_HEAP = 32 * 2**20  # where glibc's own threshold ends up, with trimming at twice that


@contextmanager
def heap_kept() -> Iterator[None]:
    """Stops glibc from returning freed memory, which each step would have to fault in again."""
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_THRESHOLD, _LARGEST_IN_HEAP)
        _GLIBC.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        if _GLIBC:
            _GLIBC.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_IN_HEAP)


class PeakMemory:
    """Measures peak memory: what torch reserved on a GPU, or else the process's growth."""

    def __init__(self, device: torch.device) -> None:
        self.gpu = device if device.type == "cuda" else None
        self.megabytes = 0.0

    def __enter__(self) -> Self:
        gc.collect()
        if self.gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self.gpu)
            self._start = torch.cuda.memory_reserved(self.gpu)
            return self
        if _GLIBC:  # memory that an earlier run freed would otherwise be used again unseen
            _GLIBC.malloc_trim(0)
        self._process, self._done = psutil.Process(), threading.Event()
        self._start = self._peak = self._process.memory_info().rss
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.gpu:
            self._peak = torch.cuda.max_memory_reserved(self.gpu)
        else:
            self._done.set()
            self._watcher.join()
        self.megabytes = (self._peak - self._start) / 2**20

    def _watch(self) -> None:
        last = False
        while not last:
            last = self._done.wait(_SAMPLE_SECONDS)
            self._peak = max(self._peak, self._process.memory_info().rss)
