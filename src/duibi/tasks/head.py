from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from duibi.losses import NO_TARGET


class Head(nn.Module):
    """The layers on top of an encoder. `forward(encoder, batch)` gives the outputs."""

    loss: nn.Module

    def start_from(self, encoder: Any) -> None:
        """Takes what a pretrained model has learnt of this task."""

    def remember(self, vectors: Tensor, targets: Tensor) -> None:
        """Stores the vectors and targets of a few-shot task's support examples."""

    def cost(self, outputs: Tensor, targets: Tensor, batch: Any) -> Tensor:
        """The mean loss."""
        return self.loss(outputs, targets)

    def per_row(self, outputs: Tensor, batch: Any) -> Tensor:
        """What the task decodes: (rows, ...), where a second axis may be the batch's width."""
        return outputs


def filled(targets: np.ndarray, size: int) -> Tensor:
    """Pads targets to `size` with values that the loss ignores."""
    real = torch.from_numpy(targets)
    return torch.cat([real, real.new_full((size - len(real), *real.shape[1:]), NO_TARGET)])
