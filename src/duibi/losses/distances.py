"""Losses for regression. Outputs and targets are (rows, 1), in SDs of the training values."""

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from duibi.losses.terms import NO_TARGET


class Distance(nn.Module):
    kind = "values"

    def forward(self, outputs: Tensor, targets: Tensor) -> Tensor:
        is_real = targets != NO_TARGET
        gaps = outputs.to(torch.promote_types(outputs.dtype, torch.float32)) - targets
        return self.each(gaps.where(is_real, 0)).sum() / is_real.sum().clamp(min=1)

    def each(self, gaps: Tensor) -> Tensor:
        raise NotImplementedError


class Squared(Distance):
    def each(self, gaps: Tensor) -> Tensor:
        return gaps.square()


class Absolute(Distance):
    def each(self, gaps: Tensor) -> Tensor:
        return gaps.abs()


class Huber(Distance):
    """Half the square up to `delta`, and linear beyond it."""

    def __init__(self, delta: PositiveFloat) -> None:
        super().__init__()
        self.delta = delta

    def each(self, gaps: Tensor) -> Tensor:
        return nn.functional.huber_loss(gaps, torch.zeros_like(gaps), "none", self.delta)
