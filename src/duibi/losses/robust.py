"""Losses that give up on a row whose label the model finds very unlikely."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from duibi.losses.class_weights import Weights
from duibi.losses.softmax_loss import SoftmaxLoss

_LOG_OF_ZERO = -4  # as in the paper


class Generalized(SoftmaxLoss):
    """(1 - p ** q) / q: cross-entropy as q nears 0, 1 - p at 1 (Zhang and Sabuncu 2018)."""

    def __init__(self, q: Annotated[float, Field(gt=0, le=1)], weights: Weights = None) -> None:
        super().__init__(weights)
        self.q = q

    def each(self, right: Tensor, logs: Tensor) -> Tensor:
        return -(self.q * right).expm1() / self.q


class Symmetric(SoftmaxLoss):
    """`alpha` times cross-entropy, and `beta` times its reverse (Wang et al. 2019)."""

    def __init__(
        self, alpha: NonNegativeFloat, beta: PositiveFloat, weights: Weights = None
    ) -> None:
        super().__init__(weights)
        self.alpha, self.beta = alpha, beta

    def each(self, right: Tensor, logs: Tensor) -> Tensor:
        return -self.alpha * right + self.beta * _LOG_OF_ZERO * right.expm1()
