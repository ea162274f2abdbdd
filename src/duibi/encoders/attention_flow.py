"""Attention from a passage to its question, and back: what BiDAF and QANet share."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from duibi.layers import Batch, Dropout, Encoder, Encoding, max_pool
from duibi.losses import UNSEEN


class AttentionFlow(Encoder):
    """The first text of a pair is the question; a single text is its own.

    It is also told which tokens, and pairs of tokens, the question has too: embeddings that
    start at random could not learn that from a few thousand questions.
    """

    capturable = True

    def __init__(self, reader: Encoder, modelling: Iterable[nn.Module], dropout: float) -> None:
        super().__init__()
        self.reader, width = reader, reader.width
        self.sides = nn.Linear(width, 2)
        self.product = nn.Parameter(torch.full((width,), width**-0.5))
        self.merge, self.matches = nn.Linear(4 * width, width), nn.Linear(2, width)
        self.modelling = nn.ModuleList(modelling)
        self.width, self.dropout = 2 * width, Dropout(dropout)

    def gist(self, likeness: Tensor, in_passage: Tensor, states: Tensor, batch: Batch) -> Tensor:
        """(tokens, width): the way back, from the question to the passage."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Encoding:
        states = self.tokens(batch)
        return Encoding(states, self.dropout(max_pool(states, batch.grid())))

    def tokens(self, batch: Batch) -> Tensor:
        grid, is_single = batch.grid(), batch.seconds is None
        read = self.reader.tokens(batch if is_single else batch.parted())
        in_passage = grid.mask & ((grid.pad(batch.segments) == 1) | is_single)
        in_question = grid.mask & (~in_passage | is_single)

        states = grid.pad(self.dropout(read))  # (rows, length, width)
        own, other = self.sides(states).unbind(-1)
        likeness = (states * self.product) @ states.mT + own[:, :, None] + other[:, None]
        likeness = likeness.masked_fill(~in_question[:, None], UNSEEN)
        asked = batch.unpad(likeness.softmax(-1) @ states)
        gist = self.gist(likeness, in_passage, states, batch)

        ids = grid.pad(batch.ids)
        same = (ids[:, :, None] == ids[:, None]) & in_question[:, None]
        twice = same & nn.functional.pad(same, (1, 0, 1, 0))[:, :-1, :-1]
        matches = batch.unpad(torch.stack([same.any(-1), twice.any(-1)], dim=-1)).to(read.dtype)

        merged = self.merge(torch.cat([read, asked, read * asked, read * gist], dim=1))
        modelled = merged = (merged + self.matches(matches)).tanh()
        for layer in self.modelling:
            modelled = layer(self.dropout(modelled), batch)
        return torch.cat([merged, modelled], dim=1)
