from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from duibi.losses.class_weights import Weights
from duibi.losses.softmax_loss import SoftmaxLoss
from duibi.losses.terms import NO_TARGET, UNSEEN


class CrossEntropy(SoftmaxLoss):
    """Cross-entropy, with the share `smoothing` of the target spread over all classes."""

    def __init__(
        self, weights: Weights = None, smoothing: Annotated[float, Field(ge=0, lt=1)] | None = None
    ) -> None:
        super().__init__(weights)
        self.smoothing = smoothing or 0.0
        if not (weights or smoothing):
            self.kind = "plain"

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.kind != "plain":
            return super().forward(logits, targets)
        if targets.ndim == 1:  # fused, which counts over a vocabulary
            return nn.functional.cross_entropy(logits, targets, ignore_index=NO_TARGET)
        is_real = targets[:, 0] != NO_TARGET
        marks = targets.clamp(min=0).to(logits.dtype)
        losses = nn.functional.binary_cross_entropy_with_logits(logits, marks, reduction="none")
        return (losses.sum(dim=1) * is_real).sum() / is_real.sum().clamp(min=1)

    def each(self, right: Tensor, logs: Tensor) -> Tensor:
        is_open = logs > UNSEEN / 2
        return -right.lerp((logs * is_open).sum(-1) / is_open.sum(-1), self.smoothing)
