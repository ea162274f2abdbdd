"""A GPU's rules, enforced on the CPU.

As on a GPU, a capture computes nothing and may not read a tensor, and a replay runs no Python:
it repeats the captured operators on the same memory.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch.autograd.graph import get_gradient_edge
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import duibi
from duibi.training.hardware import Hardware
from duibi.training.modules import GradientModule
from duibi.training.replay import Replay

_READS = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)


class Graph(TorchDispatchMode):
    """Freeing one frees its stream's cuBLAS workspace, which the stream's other graphs use."""

    def __init__(self, replays, freed):
        super().__init__()
        self.replays, self.freed, self.calls, self.overwritten = replays, freed, [], []
        self.stream = self.workspace = None

    def __del__(self):
        self.freed[self.stream] += 1

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        if any(tag in operator.tags for tag in _READS):
            raise RuntimeError(f"{operator} reads the device during a capture")
        named = dict(zip((a.name for a in operator._schema.arguments), arguments, strict=False))
        written = [
            a.name for a in operator._schema.arguments if a.alias_info and a.alias_info.is_write
        ]
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (arguments, options or {}))
        computes = operator.namespace == "aten" and not (
            operator.is_view or torch.Tag.inplace_view in operator.tags
        )
        if computes:
            targets = tree_leaves([(named | inputs[1])[name] for name in written])
            self.overwritten += [(target.detach(), target.clone()) for target in targets]
        result = operator(*arguments, **options or {})
        if computes:
            outputs = tree_map_only(torch.Tensor, torch.Tensor.detach, result)
            self.calls.append((operator, *inputs, outputs, torch.is_grad_enabled()))
        return result

    def replay(self):
        assert self.workspace == self.freed[self.stream], "its cuBLAS workspace has been freed"
        self.replays.append(len(self.calls))
        for operator, arguments, options, outputs, with_grad in self.calls:
            with torch.set_grad_enabled(with_grad):
                results = operator(*arguments, **options)
            for output, result in zip(tree_leaves(outputs), tree_leaves(results), strict=True):
                if isinstance(output, torch.Tensor):
                    output.copy_(result)


@contextmanager
def capturing(graph, pool, stream="the default one", capture_error_mode=None):
    graph.stream, graph.workspace = stream, graph.freed[stream]
    try:
        with torch.random.fork_rng([]), graph:
            yield
    finally:
        for target, before in reversed(graph.overwritten):
            target.copy_(before)
        graph.overwritten.clear()


def no_autograd_node_is_left(module, *_):
    """One that outlives its step is tied to that step's stream, which spoils a later capture."""
    for weight in [*module.parameters(), *module.working.copies.values()]:
        if weight.requires_grad:
            get_gradient_edge(weight).node.metadata["marked"] = True  # it dies unless it is held
            assert not get_gradient_edge(weight).node.metadata, "an autograd node survived a step"


def _as_cudnn(forward):
    def refuse(_):
        raise RuntimeError("cudnn RNN backward can only be called in training mode")

    def run(lstm, *arguments):
        output, state = forward(lstm, *arguments)
        if output.requires_grad and not lstm.training:
            output.register_hook(refuse)
        return output, state

    return run


def _as_mps(send):
    def run(hardware, tensor):
        assert tensor.dtype != torch.float64 or hardware.precision == "fp64", "MPS has no float64"
        return send(hardware, tensor)

    return run


def emulate_graphs(monkeypatch):
    """Also sends the layers down their GPU branches. Returns a list that each replay adds to."""
    replays, freed, rounding = [], Counter(), Hardware.rounding
    stand_ins = {
        "CUDAGraph": lambda: Graph(replays, freed),
        "graph": capturing,
        "graph_pool_handle": lambda: None,
        "Stream": object,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone, raising=False)
    monkeypatch.setattr(torch.nn.LSTM, "forward", _as_cudnn(torch.nn.LSTM.forward))
    monkeypatch.setattr(GradientModule, "on_train_batch_end", no_autograd_node_is_left)
    monkeypatch.setattr(Hardware, "_send", _as_mps(Hardware._send))
    monkeypatch.setattr(Hardware, "has_graphs", True)
    gpu = torch.device("cuda")
    monkeypatch.setattr(
        Hardware, "rounding", lambda own, *a, **k: rounding(replace(own, device=gpu), *a, **k)
    )
    return replays


def was_replayed(result):
    assert result.status == "trained", result.error
    return duibi.show(result).training.replayed


def has_the_eager_weights(result, monkeypatch):
    monkeypatch.setattr(Replay, "_capture", lambda *_: None)
    return duibi.reproduce(result.hash).match
