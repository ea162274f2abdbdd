"""A bidirectional LSTM that never sees padding, without `pack_padded_sequence`.

Each direction is a one-way LSTM over rows padded on the right, the second over the rows reversed.
Padding then comes after every real token, where it cannot reach their states.
"""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from duibi.layers import Batch, Dropout, Encoder, Encoding, Grid, max_pool
from duibi.text import UNKNOWN

Share = Annotated[float, Field(ge=0, lt=1)]

_CPU_GROUPS = 4


class Lstm(Encoder):
    """`token_dropout` hides a share of the training tokens, as if they were unknown."""

    capturable = True

    def __init__(
        self,
        size: int,
        embedding: PositiveInt,
        hidden: PositiveInt,
        layers: PositiveInt,
        dropout: Share,
        token_dropout: Share,
    ) -> None:
        super().__init__()
        self.width, self.token_dropout = 2 * hidden, token_dropout
        self.embedding = nn.Embedding(size, embedding)
        nn.init.normal_(self.embedding.weight, std=0.1)  # the default of 1 drowns what is learnt
        widths = [embedding] + [self.width] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(n, hidden, batch_first=True) for n in widths)
        self.backwards = nn.ModuleList(nn.LSTM(n, hidden, batch_first=True) for n in widths)
        self.dropout = Dropout(dropout)

    def expect_pairs(self) -> None:
        self.match = nn.Linear(4 * self.width, self.width)

    def forward(self, batch: Batch) -> Encoding:
        ids = batch.ids
        if self.training and self.token_dropout:
            hidden = torch.rand(len(ids), device=ids.device) < self.token_dropout
            ids = ids.masked_fill(hidden, UNKNOWN)
        states = self.embedding(ids)  # (tokens, embedding)
        grids, row_offsets = _group(batch)
        offsets = row_offsets.index_select(0, batch.owners)
        from_end = batch.lengths.index_select(0, batch.owners) - 1 - batch.positions
        for forward, backward in zip(self.forwards, self.backwards, strict=True):
            states = self.dropout(states)
            ahead = _run(forward, states, grids, False).index_select(0, offsets + batch.positions)
            behind = _run(backward, states, grids, True).index_select(0, offsets + from_end)
            states = torch.cat([ahead, behind], dim=1)  # (tokens, 2 * hidden)
        return Encoding(states, self.dropout(self._pool(states, batch)))

    def _pool(self, states: Tensor, batch: Batch) -> Tensor:
        if batch.seconds is None:
            return max_pool(states, batch.grid())
        # One maximum over both texts could not tell what they share from what one of them says.
        first, second = (max_pool(states, grid) for grid in batch.halves())
        compared = torch.cat([first, second, (first - second).abs(), first * second], dim=1)
        return self.match(self.dropout(compared)).tanh()


def _run(lstm: nn.Module, states: Tensor, grids: list[Grid], reverse: bool) -> Tensor:
    """The outputs at every cell of every grid, end to end."""
    return torch.cat([lstm(grid.pad(states, reverse))[0].flatten(0, 1) for grid in grids])


def _group(batch: Batch) -> tuple[list[Grid], Tensor]:
    """The grids to run, and the cell at which each row begins among their outputs."""
    lengths = batch.lengths
    if not lengths.is_cpu:
        return [batch.grid()], torch.arange(len(lengths), device=lengths.device) * batch.width
    # A CPU pays for every padded cell, so rows of like length run together.
    grids, offsets, cells = [], torch.zeros(len(lengths), dtype=torch.long), 0
    for rows in lengths.argsort(stable=True)[int((lengths == 0).sum()) :].chunk(_CPU_GROUPS):
        width = int(lengths[rows[-1]])
        grids.append(Grid(batch.starts[rows], lengths[rows], width))
        offsets[rows] = cells + width * torch.arange(len(rows))
        cells += width * len(rows)
    return grids, offsets
