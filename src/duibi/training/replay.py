"""Replays a function as one CUDA graph for each shape of its input."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_unflatten

from duibi.training.hardware import Hardware

log = logging.getLogger(__name__)


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]
    output: Tensor


class Replay:
    """Takes tensors on the host, in nested tuples, and gives `function`'s result on the device.

    The first call runs eagerly, so that libraries can set themselves up; with `warm_each_shape`,
    the first of each shape does. Capturing computes nothing, so both ways give the same bits.
    """

    def __init__(
        self, function: Callable[[Any], Tensor], hardware: Hardware, warm_each_shape: bool
    ) -> None:
        self.function, self.hardware, self.warm_each_shape = function, hardware, warm_each_shape
        self.graphs: dict[tuple[Any, ...], _Graph] = {}
        self.seen: set[tuple[Any, ...]] = set()
        self.pool, self.capturing = torch.cuda.graph_pool_handle(), True

    def __call__(self, argument: Any) -> Tensor:
        leaves, structure = tree_flatten(argument)
        shape = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        warm = shape in self.seen if self.warm_each_shape else bool(self.seen)
        if self.capturing and warm and shape not in self.graphs:
            self._capture(shape, self.hardware.place(leaves), structure)
        self.seen.add(shape)
        if shape not in self.graphs:
            return self.function(self.hardware.place(argument))
        graph, inputs, output = self.graphs[shape]
        for target, leaf in zip(inputs, leaves, strict=True):
            if isinstance(leaf, Tensor):
                target.copy_(leaf.pin_memory(), non_blocking=True)  # the host does not wait
        graph.replay()
        return output.clone()  # the graphs share their memory, so another may overwrite it

    def _capture(self, shape: tuple[Any, ...], inputs: list[Any], structure: Any) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            # A failed capture leaves its side stream current; the outer context puts ours back.
            with (
                torch.cuda.stream(torch.cuda.current_stream()),
                # Another thread may be freeing the last run's pinned weights.
                torch.cuda.graph(graph, self.pool, capture_error_mode="thread_local"),
            ):
                output = self.function(tree_unflatten(inputs, structure))
        except RuntimeError as error:
            self.capturing = False
            self.graphs.clear()  # eager steps could not use the memory that these hold
            log.warning("This step cannot be replayed, so it runs eagerly: %s", error)
        else:
            self.graphs[shape] = _Graph(graph, inputs, output)
