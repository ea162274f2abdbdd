import torch
from torch import Tensor, nn

from duibi.losses.class_weights import Weights, column_weights
from duibi.losses.terms import NO_TARGET, UNSEEN, Classes, Kind


class SoftmaxLoss(nn.Module):
    """A loss on softmax probabilities. With several labels, each is a softmax of two."""

    weights: Tensor | None

    def __init__(self, weights: Weights = None) -> None:
        super().__init__()
        self.weighting = weights
        self.kind: Kind = "classes" if weights else "softmax"
        self.register_buffer("weights", None, persistent=False)

    def weigh(self, classes: Classes, device: torch.device) -> None:
        if self.weighting:
            self.weights = torch.tensor(column_weights(self.weighting, classes), device=device)

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        wanted, is_real = targets.clamp(min=0).long(), targets != NO_TARGET
        logs = log_chances(logits, is_multi := targets.ndim > 1)
        losses = self.each(logs.gather(-1, wanted[..., None])[..., 0], logs) * is_real
        if self.weights is not None:
            own = self.weights.where(wanted == 1, 1) if is_multi else self.weights.gather(0, wanted)
            losses = losses * own
        return losses.sum() / (is_real[:, 0] if is_multi else is_real).sum().clamp(min=1)

    def each(self, right: Tensor, logs: Tensor) -> Tensor:
        """A row's loss, from the log chance of its target, (...), and of all, (..., classes)."""
        raise NotImplementedError


def log_chances(logits: Tensor, is_multi: bool) -> Tensor:
    """Log probabilities in at least 32 bits, which are finite whatever the logits."""
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32)).clamp(UNSEEN, -UNSEEN)
    return (nn.functional.pad(logits[..., None], (1, 0)) if is_multi else logits).log_softmax(-1)
