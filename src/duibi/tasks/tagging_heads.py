"""From token states to entities, each of which is its first token, its last token and its type."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from duibi.layers import Batch, BiLstm, Crf, DilatedCnn, Dropout, Encoder
from duibi.losses import NO_TARGET
from duibi.tasks.head import Head

type Context = Literal["bilstm", "cnn"]

_BEGIN, _INSIDE, _END, _SINGLE = range(4)  # tag 0 is O; then these four for each type
_HIDDEN = 128
_FROM_ONE_TOKEN = 4  # the most entities that start there


class TokenHead(Head, ABC):
    def __init__(
        self, width: int, context: Context | None, dropout: float, loss: nn.Module
    ) -> None:
        super().__init__()
        self.context = context and {"bilstm": BiLstm, "cnn": DilatedCnn}[context](width, _HIDDEN)
        self.width = 2 * _HIDDEN if context else width
        self.dropout, self.loss = Dropout(dropout), loss

    def forward(self, encoder: Encoder, batch: Batch) -> Tensor:
        states = self.dropout(encoder.tokens(batch).float())
        with torch.autocast(states.device.type, enabled=False):
            return self.scores(
                self.dropout(self.context(states, batch)) if self.context else states
            )

    @abstractmethod
    def scores(self, states: Tensor) -> Tensor: ...


class Tagger(TokenHead):
    """A tag for each token. Without the CRF's loss, decoding still keeps to legal sequences."""

    def __init__(
        self,
        types: int,
        has_crf: bool,
        width: int,
        context: Context | None,
        dropout: float,
        loss: nn.Module,
    ) -> None:
        super().__init__(width, context, dropout, loss)
        self.linear, self.has_crf = nn.Linear(self.width, 1 + 4 * types), has_crf
        self.crf = Crf(legal_moves(types), is_learnt=has_crf)

    def scores(self, states: Tensor) -> Tensor:
        return self.linear(states)  # (tokens, tags)

    def cost(self, outputs: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        if not self.has_crf:
            return self.loss(outputs, targets)
        grid = batch.grid()
        return self.crf(grid.pad(outputs), grid.pad(targets), grid.mask).sum() / grid.mask.sum()

    def per_row(self, outputs: Tensor, batch: Batch) -> Tensor:
        grid = batch.grid()
        return self.crf.best_tags(grid.pad(outputs), grid.mask)


class SpanScorer(TokenHead):
    """A type, or none, for each stretch of up to `longest` tokens, so that entities may nest."""

    def __init__(
        self,
        types: int,
        longest: int,
        width: int,
        context: Context | None,
        dropout: float,
        loss: nn.Module,
    ) -> None:
        super().__init__(width, context, dropout, loss)
        self.ends, self.linear = nn.Linear(self.width, 2 * _HIDDEN), nn.Linear(_HIDDEN, 1 + types)
        self.lengths = nn.Parameter(torch.zeros(longest, _HIDDEN))
        with torch.no_grad():  # nearly every stretch is no entity
            self.linear.bias[0] += np.log(types * longest * 10)

    def scores(self, states: Tensor) -> Tensor:
        first, last = self.ends(states).chunk(2, dim=1)
        longest = len(self.lengths)
        last = nn.functional.pad(last, (0, 0, 0, longest - 1)).unfold(0, longest, 1).mT
        stretches = first[:, None] * last + self.lengths + first[:, None] + last
        return self.linear(stretches)  # (tokens, longest, 1 + types)

    def cost(self, outputs: Tensor, targets: Tensor, batch: Batch) -> Tensor:
        return self.loss(outputs.flatten(0, 1), targets.flatten()) * len(self.lengths)

    def per_row(self, outputs: Tensor, batch: Batch) -> Tensor:
        """(rows, width, a few, 2): the length and type of the likeliest from each token."""
        best, types = outputs.max(-1)
        left = batch.lengths.index_select(0, batch.owners) - batch.positions
        fits = torch.arange(len(self.lengths), device=left.device) < left[:, None]
        margins = (best - outputs[..., 0]) * fits
        lengths = margins.topk(min(_FROM_ONE_TOKEN, len(self.lengths))).indices
        return batch.grid().pad(torch.stack([lengths, (types * fits).gather(1, lengths)], dim=-1))


def legal_moves(types: int) -> Tensor:
    """The legal transitions between tags. The last stands for the row's edge, and acts as O."""
    tags = torch.arange(-1, 4 * types + 1)
    is_entity = (tags >= 0) & (tags < 4 * types)
    is_open = is_entity & ((tags % 4 == _BEGIN) | (tags % 4 == _INSIDE))
    goes_on = is_entity & ((tags % 4 == _INSIDE) | (tags % 4 == _END))
    same_type = tags[:, None] // 4 == tags // 4
    return torch.where(is_open[:, None], goes_on & same_type, ~goes_on)


def as_tags(entities: np.ndarray, tokens: int) -> np.ndarray:
    """`entities` is (entities, 3), and they do not overlap."""
    (first, last, types), changes = entities.T, np.zeros(tokens + 1, np.int64)
    changes[first] += 1 + 4 * types + _INSIDE
    changes[last + 1] -= 1 + 4 * types + _INSIDE
    tags = changes.cumsum()[:-1]
    tags[last] = 1 + 4 * types + _END
    tags[first] = 1 + 4 * types + np.where(first == last, _SINGLE, _BEGIN)
    return tags


def of_tags(tags: np.ndarray) -> np.ndarray:
    types, places = np.divmod(tags - 1, 4)
    first = np.flatnonzero((tags > 0) & np.isin(places, (_BEGIN, _SINGLE)))
    last = np.flatnonzero((tags > 0) & np.isin(places, (_END, _SINGLE)))
    return np.stack([first, last, types[first]], axis=1)


def as_stretches(entities: np.ndarray, left: np.ndarray, longest: int) -> np.ndarray:
    """(tokens, longest). `left` counts the tokens from each one to the end of its row."""
    first, last, types = entities[entities[:, 1] - entities[:, 0] < longest].T
    targets = np.where(np.arange(longest) < left[:, None], 0, NO_TARGET)
    targets[first, last - first] = 1 + types
    return targets


def of_stretches(found: np.ndarray) -> np.ndarray:
    first, rank = np.nonzero(found[..., 1])
    lengths, types = found[first, rank].T
    return np.stack([first, first + lengths, types - 1], axis=1)
