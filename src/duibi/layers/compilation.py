from collections.abc import Callable

import torch
from torch import Tensor

_TYPICAL_TOKENS = 2048
_MOST_VARIANTS = 256  # a sweep may bring many sizes and dropout rates


def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Compiles `function(layer, *states)` once for every layer and every number of tokens.

    Kernels are chosen neither by timing nor by the first batch seen, so the bits never vary.
    """
    fast = torch.compile(function, fullgraph=True, dynamic=False, options={"deterministic": True})

    def call(layer: torch.nn.Module, *states: Tensor) -> Tensor:
        for each in states:
            torch._dynamo.mark_dynamic(each, 0, hint_override=_TYPICAL_TOKENS)
        with torch._dynamo.config.patch(recompile_limit=_MOST_VARIANTS):
            return fast(layer, *states)

    return call
