from pydantic import NonNegativeFloat
from torch import Tensor

from duibi.losses.class_weights import Weights
from duibi.losses.softmax_loss import SoftmaxLoss


class Focal(SoftmaxLoss):
    """Cross-entropy times (1 - p) ** gamma, so that easy rows count less (Lin et al. 2017)."""

    def __init__(self, gamma: NonNegativeFloat, weights: Weights = None) -> None:
        super().__init__(weights)
        self.gamma = gamma

    def each(self, right: Tensor, logs: Tensor) -> Tensor:
        return -right * (-right.expm1()).clamp(min=1e-12) ** self.gamma  # 0 has no finite slope
