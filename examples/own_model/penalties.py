from torch import Tensor


def overlap(attention: Tensor) -> Tensor:
    """How much the heads of (rows, heads, length) look at the same tokens."""
    return (attention @ attention.mT).triu(diagonal=1).sum(dim=(1, 2)).mean()
