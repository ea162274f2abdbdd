"""A bidirectional LSTM that never sees padding, without `pack_padded_sequence`.

Each direction is a one-way LSTM over rows padded on the right, the second over the rows reversed.
Padding then comes after every real token, where it cannot reach their states.
"""

import torch
from torch import Tensor, nn

from duibi.layers.batch import Batch, Grid

_CPU_GROUPS = 4


class BothWays:
    """Runs pairs of one-way LSTMs over one batch."""

    def __init__(self, batch: Batch) -> None:
        self.grids, row_offsets = _group(batch)
        offsets = row_offsets.index_select(0, batch.owners)
        from_end = batch.lengths.index_select(0, batch.owners) - 1 - batch.positions
        self.ahead, self.behind = offsets + batch.positions, offsets + from_end

    def __call__(self, forward: nn.Module, backward: nn.Module, states: Tensor) -> Tensor:
        """(tokens, width) -> (tokens, 2 * hidden)"""
        ahead = self._run(forward, states, False).index_select(0, self.ahead)
        behind = self._run(backward, states, True).index_select(0, self.behind)
        return torch.cat([ahead, behind], dim=1)

    def _run(self, lstm: nn.Module, states: Tensor, reverse: bool) -> Tensor:
        """The outputs at every cell of every grid, end to end."""
        return torch.cat([lstm(grid.pad(states, reverse))[0].flatten(0, 1) for grid in self.grids])


class BiLstm(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.ahead, self.behind = (nn.LSTM(width, hidden, batch_first=True) for _ in range(2))

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        return BothWays(batch)(self.ahead, self.behind, states)


def _group(batch: Batch) -> tuple[list[Grid], Tensor]:
    """The grids to run, and the cell at which each row begins among their outputs."""
    lengths = batch.lengths
    if not lengths.is_cpu or torch.compiler.is_exporting():
        return [batch.grid()], torch.arange(lengths.shape[0], device=lengths.device) * batch.width
    # A CPU pays for every padded cell, so rows of like length run together.
    grids, offsets, cells = [], torch.zeros(len(lengths), dtype=torch.long), 0
    for rows in lengths.argsort(stable=True)[int((lengths == 0).sum()) :].chunk(_CPU_GROUPS):
        width = int(lengths[rows[-1]])
        grids.append(Grid(batch.starts[rows], lengths[rows], width))
        offsets[rows] = cells + width * torch.arange(len(rows))
        cells += width * len(rows)
    return grids, offsets
