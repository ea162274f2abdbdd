import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from duibi.losses.softmax_loss import log_chances
from duibi.losses.terms import NO_TARGET


class Dice(nn.Module):
    """1 less a soft F1 of the batch, in the mean over the classes (Milletari et al. 2016)."""

    kind = "classes"

    def __init__(self, smooth: PositiveFloat) -> None:
        super().__init__()
        self.smooth = smooth

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        chances = log_chances(logits, is_multi := targets.ndim > 1).exp()
        if is_multi:
            chances, marks = chances[..., 1], targets == 1
        else:
            targets = targets[:, None]
            marks = targets == torch.arange(logits.shape[1], device=logits.device)
        chances = chances * (targets != NO_TARGET)
        shared, total = (chances * marks).sum(0), (chances.square() + marks).sum(0)
        return 1 - ((2 * shared + self.smooth) / (total + self.smooth)).mean()
