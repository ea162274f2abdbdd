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
        states = self.entry(states)
        for step, kernel, norm in zip(_DILATIONS, self.kernels, self.norms, strict=True):
            left, right = batch.shifted(states, -step), batch.shifted(states, step)
            states = norm(states + kernel(torch.cat([left, states, right], dim=1)).relu())
        return states
