"""The peak memory of one run, whatever ran before it in the same process."""

import ctypes
import gc
import platform
import threading
from typing import Self

import psutil
import torch

_SAMPLE_SECONDS = 0.01


class PeakMemory:
    """On a GPU, the most that tensors held; otherwise the process's growth over its start."""

    def __init__(self, device: torch.device) -> None:
        self.gpu = device if device.type == "cuda" else None
        self.megabytes = 0.0

    def __enter__(self) -> Self:
        gc.collect()
        if self.gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self.gpu)
            self._start = torch.cuda.memory_allocated(self.gpu)
            return self
        if platform.libc_ver()[0] == "glibc":
            # Memory that an earlier run freed would otherwise be used again unseen.
            ctypes.CDLL(None).malloc_trim(0)
        self._process, self._done = psutil.Process(), threading.Event()
        self._start = self._peak = self._process.memory_info().rss
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.gpu:
            self._peak = torch.cuda.max_memory_allocated(self.gpu)
        else:
            self._done.set()
            self._watcher.join()
        self.megabytes = (self._peak - self._start) / 2**20

    def _watch(self) -> None:
        last = False
        while not last:
            last = self._done.wait(_SAMPLE_SECONDS)
            self._peak = max(self._peak, self._process.memory_info().rss)
