"""CUDA graphs, emulated on the CPU.

As on a GPU, a capture computes nothing and may not read a tensor, and a replay runs no Python:
it repeats the captured operators on the same memory.
"""

from contextlib import contextmanager, nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from duibi.training.hardware import Hardware

_READS = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)


class Graph(TorchDispatchMode):
    def __init__(self, replays):
        super().__init__()
        self.replays, self.calls, self.overwritten = replays, [], []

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
        self.replays.append(self)
        for operator, arguments, options, outputs, with_grad in self.calls:
            with torch.set_grad_enabled(with_grad):
                results = operator(*arguments, **options)
            for output, result in zip(tree_leaves(outputs), tree_leaves(results), strict=True):
                if isinstance(output, torch.Tensor):
                    output.copy_(result)


@contextmanager
def capturing(graph, pool, capture_error_mode):
    with torch.random.fork_rng([]), graph:
        yield
    for target, before in reversed(graph.overwritten):
        target.copy_(before)


def emulate_graphs(monkeypatch):
    """Also sends the layers down their GPU branches. Returns the list of replays."""
    replays, rounding = [], Hardware.rounding
    stand_ins = {
        "CUDAGraph": lambda: Graph(replays),
        "graph": capturing,
        "graph_pool_handle": lambda: None,
        "current_stream": lambda: None,
        "stream": nullcontext,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone, raising=False)
    monkeypatch.setattr(Hardware, "has_graphs", True)
    gpu = Hardware(torch.device("cuda"), "bf16", 1)
    monkeypatch.setattr(Hardware, "rounding", lambda _, rows: rounding(gpu, rows))
    return replays
