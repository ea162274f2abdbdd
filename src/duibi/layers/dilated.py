import torch
from torch import Tensor, nn

from duibi.layers.batch import Batch

_DILATIONS = (1, 2, 4, 1)


class DilatedCnn(nn.Module):
    """Residual convolutions of three tokens. They run packed, and see zeros beyond a row's ends."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.entry = nn.Linear(width, width := 2 * hidden)
        self.kernels = nn.ModuleList(nn.Linear(3 * width, width) for _ in _DILATIONS)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in _DILATIONS)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        states, before = self.entry(states), batch.positions[:, None]
        after = batch.lengths.index_select(0, batch.owners)[:, None] - 1 - before
        for step, kernel, norm in zip(_DILATIONS, self.kernels, self.norms, strict=True):
            left = states.roll(step, 0) * (before >= step)
            right = states.roll(-step, 0) * (after >= step)
            states = norm(states + kernel(torch.cat([left, states, right], dim=1)).relu())
        return states
