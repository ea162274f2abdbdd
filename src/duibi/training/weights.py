"""Where a network's weights and gradients lie while it works."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.hooks import RemovableHandle

from duibi.layers import TokenEmbedding
from duibi.training.hardware import Hardware

_ALIGNMENT = 16  # elements, for vector loads


class WorkingWeights:
    """Runs a network with 16-bit copies of `halved`, which autocast would cast at every use."""

    def __init__(self, network: nn.Module, halved: Sequence[Tensor], hardware: Hardware) -> None:
        self.network, self.hardware = network, hardware
        wanted = set(halved if hardware.half_type else ())
        self.masters = {name: w for name, w in network.named_parameters() if w in wanted}
        self.copies: dict[str, Tensor] = {
            name: nn.Parameter(weight.detach().to(hardware.half_type), weight.requires_grad)
            for name, weight in self.masters.items()
        }

    def __call__(self, batch: Any) -> Any:
        with self.hardware.autocast():
            if not self.copies:
                return self.network(batch)
            return functional_call(self.network, self.copies, (batch,), tie_weights=False)

    @torch.no_grad()
    def refresh(self) -> None:
        if self.copies:
            torch._foreach_copy_(list(self.copies.values()), list(self.masters.values()))


class FlatGradient:
    """One buffer for all gradients: fixed addresses for graphs, and one kernel to clip or sum."""

    def __init__(self, weights: Sequence[Tensor], working: WorkingWeights) -> None:
        self.working, halved = working, set(working.masters.values())
        weights = sorted(weights, key=halved.__contains__)
        sizes = [-(-weight.numel() // _ALIGNMENT) * _ALIGNMENT for weight in weights]
        self.values = weights[0].new_zeros(sum(sizes))
        for weight, view in zip(weights, self.values.split(sizes), strict=True):
            weight.grad = view[: weight.numel()].view_as(weight)
        self._summed = self.values[: sum(sizes[: sum(w not in halved for w in weights)])]

    def add(self, loss: Tensor, is_first: bool) -> None:
        """Runs the backward pass. A step's first batch overwrites the buffer, and others add."""
        if is_first:
            self._summed.zero_()
        self._release()  # a capture that failed may have left some
        loss.backward()
        targets, sources = [], []
        for name, copy in self.working.copies.items():
            if copy.grad is not None and (target := self.working.masters[name].grad) is not None:
                targets.append(target)
                sources.append(copy.grad)
        self._release()
        if sources:
            (torch._foreach_copy_ if is_first else torch._foreach_add_)(targets, sources)

    def clip(self, norm: float) -> None:
        excess = self.values.dot(self.values).sqrt() / norm
        # After an overflow in fp16, NaN must not spread to the places that no step overwrites.
        self.values.div_(excess.nan_to_num(1.0).clamp(min=1.0))

    def _release(self) -> None:
        for copy in self.working.copies.values():
            copy.grad = None


def look_up_by_product(network: nn.Module) -> list[RemovableHandle]:
    """Makes embeddings use a matrix product, whose gradient is deterministic on MPS."""

    def product(embedding: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        distinct, places = inputs[0].unique(return_inverse=True)
        vectors = embedding.weight.index_select(0, distinct)
        return nn.functional.one_hot(places, len(distinct)).to(vectors.dtype) @ vectors

    embeddings = (
        module for module in network.modules() if type(module) in (nn.Embedding, TokenEmbedding)
    )
    return [embedding.register_forward_hook(product) for embedding in embeddings]
