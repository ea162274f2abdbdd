from torch import Tensor, nn

NO_TARGET = -100  # marks the rows that fill up a short batch


class CrossEntropy(nn.Module):
    """Over the classes; or, for a 0 or 1 under each label, summed over the labels."""

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        if targets.ndim == 1:
            return nn.functional.cross_entropy(logits, targets, ignore_index=NO_TARGET)
        is_real = targets[:, 0] != NO_TARGET
        marks = targets.clamp(min=0).to(logits.dtype)
        losses = nn.functional.binary_cross_entropy_with_logits(logits, marks, reduction="none")
        return (losses.sum(dim=1) * is_real).sum() / is_real.sum()
