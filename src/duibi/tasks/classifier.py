from typing import Any

import torch
from torch import Tensor, nn

from duibi.layers import Encoder
from duibi.tasks.head import Head


class Classifier(Head):
    def __init__(self, width: int, classes: int, loss: nn.Module) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(width, classes) * 0.02)
        self.bias = nn.Parameter(torch.zeros(classes))
        self.loss = loss

    def forward(self, encoder: Encoder, batch: Any) -> Tensor:
        pooled = encoder.pool(batch)
        if isinstance(pooled, Tensor):
            pooled = pooled.float()
        with torch.autocast(self.weight.device.type, enabled=False):  # bf16 logits would tie
            logits: Tensor = pooled @ self.weight + self.bias  # (rows, classes)
        return logits
