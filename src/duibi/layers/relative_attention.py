"""NEZHA's attention: a fixed sinusoid of each distance is added to the keys and the values."""

import torch
from torch import Tensor, nn

from duibi.layers.batch import Batch


class RelativeAttention:
    def __init__(self, batch: Batch, head_size: int, furthest: int) -> None:
        self.batch, self.grid = batch, batch.grid()
        steps = self.grid.steps
        distances = (steps - steps[:, None]).clamp(-furthest, furthest) + furthest  # (query, key)
        rates = 10_000 ** (-torch.arange(0, head_size, 2, device=steps.device) / head_size)
        angles = torch.arange(2 * furthest + 1, device=steps.device)[:, None] * rates
        waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
        self.waves = nn.functional.embedding(distances, waves)
        self.hidden = ~self.grid.visible[:, None, None]

    def __call__(self, qkv: Tensor, dropout: nn.Dropout) -> Tensor:
        query, key, value = (x.transpose(1, 2) for x in self.grid.pad(qkv).unbind(2))
        query, self.waves = query * query.shape[-1] ** -0.5, self.waves.to(qkv.dtype)
        scores = query @ key.mT + torch.einsum("rhqd,qkd->rhqk", query, self.waves)
        weights = dropout(scores.masked_fill(self.hidden, -torch.inf).softmax(-1))
        context = weights @ value + torch.einsum("rhqk,qkd->rhqd", weights, self.waves)
        return self.batch.unpad(context.transpose(1, 2))
