"""Attention on a CPU, which pays for each call and for each padded cell."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from duibi.layers.batch import Batch, Grid

_WIDTH_STEP = 8  # each new shape compiles a kernel
_NARROWEST = 0.7  # of a group's width, for a row to join it
_MOST_SCORES = 2**20  # of a group, so that they stay in the cache


class GroupedAttention:
    """Rows of like length attend together, laid out as (rows * heads, width) cells."""

    def __init__(self, batch: Batch, heads: int) -> None:
        grids, each = list(_groups(batch, heads)), torch.arange(heads)[:, None]
        visible = [grid.mask.repeat_interleave(heads, dim=0) for grid in grids]
        self.biases = [torch.where(mask, 0.0, -torch.inf)[:, None] for mask in visible]
        # A slot is one head of one token. Each has one real cell, and perhaps padded ones.
        slots = torch.cat([(grid.index()[:, None] * heads + each).flatten() for grid in grids])
        real = torch.cat([mask.flatten() for mask in visible]).nonzero()[:, 0]
        self.cells = real[slots[real].argsort()]
        kinds = torch.arange(3)[:, None]  # query, key, value
        self.spread = (slots + (2 * (slots // heads) + kinds) * heads).flatten()
        self.collect = (self.cells.view(-1, 1, heads) + kinds * len(slots)).flatten()

    def __call__(self, qkv: Tensor, dropout: nn.Dropout) -> Tensor:
        size, contexts = qkv.shape[-1], []
        cells = _Spread.apply(qkv.reshape(-1, size), self.spread, self.collect).view(3, -1, size)
        groups = cells.split([bias.numel() for bias in self.biases], dim=1)
        for group, bias in zip(groups, self.biases, strict=True):
            query, key, value = group.unflatten(1, (len(bias), -1))
            scores = bias.baddbmm(query, key.mT, alpha=size**-0.5)
            contexts.append(dropout(scores.softmax(-1)).bmm(value).flatten(0, 1))
        return torch.cat(contexts).index_select(0, self.cells).view(len(qkv), -1, size)


class _Spread(torch.autograd.Function):
    """Padded cells get no gradient, so a second gather does for index_select's slow scatter."""

    @staticmethod
    def forward(context: Any, slots: Tensor, spread: Tensor, collect: Tensor) -> Tensor:
        context.collect = collect
        return slots.index_select(0, spread)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0].index_select(0, context.collect), None, None


def _groups(batch: Batch, heads: int) -> Iterator[Grid]:
    """The filler counts as a row."""
    lengths = batch.starts.diff()
    order = lengths.argsort(descending=True, stable=True)[: int(lengths.count_nonzero())]
    widths = -(-lengths[order] // _WIDTH_STEP) * _WIDTH_STEP
    while len(order):
        width = int(widths[0])
        fitting = max(1, _MOST_SCORES // (heads * width**2))
        size = min(fitting, int((widths >= _NARROWEST * width).sum()))
        rows, order, widths = order[:size], order[size:], widths[size:]
        yield Grid(batch.starts[rows], lengths[rows], width)
