"""Replays a function as one CUDA graph for each shape of its input."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from duibi.errors import first_line
from duibi.training.hardware import Hardware
from duibi.training.repeatable import RandomState
from duibi.training.snapshot import Snapshot, checksums

log = logging.getLogger(__name__)

_MOST_GRAPHS = 64  # each takes time and memory; shapes that first come later are rare


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]
    output: Tensor

    def replay(self, argument: Any) -> Tensor:
        for target, leaf in zip(self.inputs, tree_leaves(argument), strict=True):
            if isinstance(leaf, Tensor):
                target.copy_(leaf.pin_memory(), non_blocking=True)  # the host does not wait
        self.graph.replay()
        return self.output.clone()  # the graphs share their memory, so another may overwrite it


class Replay:
    """Takes tensors on the host, in nested tuples, and gives `function`'s result on the device.

    `state` lists the tensors that `function` changes. The first call runs eagerly, so that
    libraries can set themselves up; with `warm_each_shape`, the first of each shape does.

    No graph is trusted until one has given the same bits as an eager call. That check waits for
    a later call than the captured one, so it also finds values that the capture froze.
    """

    def __init__(
        self,
        function: Callable[[Any], Tensor],
        state: Callable[[], Iterable[Tensor]],
        hardware: Hardware,
        warm_each_shape: bool = False,
    ) -> None:
        self.function, self.state = function, state
        self.hardware, self.warm_each_shape = hardware, warm_each_shape
        self.graphs: dict[tuple[Any, ...], _Graph] = {}
        self.seen: set[tuple[Any, ...]] = set()
        self.is_trusted = self.has_given_up = False
        # Freeing a graph frees its stream's cuBLAS workspace, so no other Replay may share that.
        self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()

    def __call__(self, argument: Any) -> Tensor:
        shape = tuple(x.shape if isinstance(x, Tensor) else x for x in tree_leaves(argument))
        is_warm = shape in self.seen if self.warm_each_shape else bool(self.seen)
        self.seen.add(shape)
        if shape in self.graphs and not self.is_trusted:
            return self._check(shape, argument)
        has_room = len(self.graphs) < _MOST_GRAPHS and not self.has_given_up
        if shape not in self.graphs and is_warm and has_room:
            self._capture(shape, argument)
        if shape in self.graphs and self.is_trusted:
            return self.graphs[shape].replay(argument)
        return self._eagerly(argument, self._snapshot() if self.graphs else None)

    def _capture(self, shape: tuple[Any, ...], argument: Any) -> None:
        leaves, structure = tree_flatten(argument)
        graph, inputs = torch.cuda.CUDAGraph(), self.hardware.place(leaves)
        random_state = RandomState(self.hardware.device)
        try:
            # Only this thread is held to a capture's rules: another may be storing the last run.
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                output = self.function(tree_unflatten(inputs, structure))
            self.graphs[shape] = _Graph(graph, inputs, output)
        except RuntimeError as error:
            self._give_up(first_line(error))
        random_state.restore()

    def _check(self, shape: tuple[Any, ...], argument: Any) -> Tensor:
        """Replays the call, undoes it, and runs it eagerly, which is the result that stays."""
        before = self._snapshot()
        replayed = checksums([self.graphs[shape].replay(argument), *self.state()])
        before.restore()
        output = self._eagerly(argument, before)
        if replayed != checksums([output, *self.state()]):
            self._give_up("its replay gave other numbers than its eager run")
        self.is_trusted = not self.has_given_up
        return output

    def _eagerly(self, argument: Any, before: Snapshot | None) -> Tensor:
        """An eager call cannot use the graphs' memory. If it needs that, it starts again."""
        try:
            return self.function(self.hardware.place(argument))
        except torch.OutOfMemoryError:
            if before is None:
                raise
        self._give_up("there is no memory for its graphs")
        before.restore()
        return self._eagerly(argument, None)

    def _snapshot(self) -> Snapshot:
        return Snapshot(self.state(), self.hardware.device)

    def _give_up(self, reason: str) -> None:
        if not self.has_given_up:
            log.warning("This step cannot be replayed, so it runs eagerly and slower: %s", reason)
        self.is_trusted, self.has_given_up = False, True
        self.graphs.clear()
