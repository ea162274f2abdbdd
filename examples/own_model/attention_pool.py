"""An ordinary padded nn.Module: it imports nothing from duibi."""

import torch
from penalties import overlap
from torch import Tensor, nn


class AttentionPool(nn.Module):
    """A convolution over characters, summarised by several attention heads."""

    def __init__(self, size: int, channels: int, heads: int, diversity: float) -> None:
        super().__init__()
        self.width, self.diversity = channels * heads, diversity
        self.embedding = nn.Embedding(size, channels)
        self.convolution = nn.Conv1d(channels, channels, kernel_size=3, padding=1)
        self.scores = nn.Linear(channels, heads)
        self.dropout = nn.Dropout(0.3)

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        embedded = self.dropout(self.embedding(ids)) * mask[..., None]
        states = self.convolution(embedded.mT).mT.relu()  # (rows, length, channels)
        scores = self.scores(states).masked_fill(~mask[..., None], -torch.inf)
        attention = scores.softmax(dim=1).mT  # (rows, heads, length)
        return (attention @ states).flatten(1), self.diversity * overlap(attention)
