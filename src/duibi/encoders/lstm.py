"""A bidirectional LSTM over embeddings that it learns itself."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from duibi.layers import (
    Batch,
    BothWays,
    Dropout,
    Encoder,
    Encoding,
    Share,
    TokenEmbedding,
    max_pool,
)


class Lstm(Encoder):
    capturable = True

    def __init__(
        self,
        size: int,
        embedding: PositiveInt,
        hidden: PositiveInt,
        layers: PositiveInt,
        dropout: Share,
        token_dropout: Share,
    ) -> None:
        super().__init__()
        self.width, self.embedding = 2 * hidden, TokenEmbedding(size, embedding, token_dropout)
        widths = [embedding] + [self.width] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(n, hidden, batch_first=True) for n in widths)
        self.backwards = nn.ModuleList(nn.LSTM(n, hidden, batch_first=True) for n in widths)
        self.dropout = Dropout(dropout)

    def expect_pairs(self) -> None:
        self.match = nn.Linear(4 * self.width, self.width)

    def forward(self, batch: Batch) -> Encoding:
        states = self.tokens(batch)
        return Encoding(states, self.dropout(self._pool(states, batch)))

    def tokens(self, batch: Batch) -> Tensor:
        states = self.embedding.look_up(batch.ids)  # (tokens, embedding)
        both_ways = BothWays(batch)
        for forward, backward in zip(self.forwards, self.backwards, strict=True):
            states = both_ways(forward, backward, self.dropout(states))
        return states

    def _pool(self, states: Tensor, batch: Batch) -> Tensor:
        if batch.seconds is None:
            return max_pool(states, batch.grid())
        # One maximum over both texts could not tell what they share from what one of them says.
        first, second = (max_pool(states, grid) for grid in batch.halves())
        compared = torch.cat([first, second, (first - second).abs(), first * second], dim=1)
        return self.match(self.dropout(compared)).tanh()
