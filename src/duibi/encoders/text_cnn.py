"""TextCNN (Kim 2014): filters over a few tokens at a time, and the strongest match of each."""

import torch
from pydantic import PositiveInt
from torch import nn

from duibi.layers import Batch, Dropout, Encoder, Encoding, Share, TokenEmbedding, max_pool


class TextCnn(Encoder):
    capturable = True

    def __init__(
        self,
        size: int,
        embedding: PositiveInt,
        filters: PositiveInt,
        widest: PositiveInt,
        dropout: Share,
        token_dropout: Share,
    ) -> None:
        super().__init__()
        self.width = widest * filters
        self.embedding = TokenEmbedding(size, embedding, token_dropout)
        self.kernels = nn.ModuleList(
            nn.Linear(n * embedding, filters) for n in range(1, widest + 1)
        )
        self.dropout = Dropout(dropout)

    def forward(self, batch: Batch) -> Encoding:
        vectors = self.embedding.look_up(batch.ids)  # (tokens, embedding)
        offsets = sorted(range(-len(self.kernels), len(self.kernels)), key=abs)[: len(self.kernels)]
        around = torch.cat([batch.shifted(vectors, offset) for offset in offsets], dim=1)
        states = torch.cat([k(around[:, : k.in_features]) for k in self.kernels], dim=1).relu()
        return Encoding(states, self.dropout(max_pool(states, batch.grid())))
