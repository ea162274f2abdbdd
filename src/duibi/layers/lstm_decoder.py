"""An LSTM that attends to any encoder's token states, and may copy the tokens that it reads."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from duibi.layers.batch import Batch
from duibi.layers.decoder import Decoder, Writing
from duibi.layers.dropout import Dropout
from duibi.losses import UNSEEN

_DROPOUT = 0.2


class _Source(NamedTuple):
    states: Tensor  # (rows, length, width)
    keys: Tensor
    ids: Tensor  # (rows, length)
    mask: Tensor
    summary: Tensor  # (rows, width)


class LstmDecoder(Decoder):
    """The attention is not fed back into the LSTM, so a whole target trains in one call."""

    def __init__(self, width: int, size: int, start: int) -> None:
        super().__init__()
        self.start, self.embedding = start, nn.Embedding(size, width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.bridge, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.mix, self.gate = nn.Linear(2 * width, width), nn.Linear(width, 1)
        self.bias, self.dropout = nn.Parameter(torch.zeros(size)), Dropout(_DROPOUT)

    def forward(self, encoder: Any, source: Batch, target: Batch) -> Tensor:
        read, inputs = self.read(encoder, source), self.embedding(target.previous(self.start))
        first = read.summary[None]
        states, _ = self.lstm(target.grid().pad(self.dropout(inputs)), (first.tanh(), first))
        mixed, weights = map(target.unpad, self.attend(read, states))
        return self.logits(mixed, weights, read.ids.index_select(0, target.owners))

    def begin(self, encoder: Any, source: Batch, beams: int, steps: int) -> Writing:
        return _Writing(self, self.read(encoder, source), beams)

    def read(self, encoder: Any, source: Batch) -> _Source:
        tokens, grid = encoder.tokens(source).float(), source.grid()
        # Each token brings its own embedding, by which the decoder knows what it has copied.
        tokens = self.dropout(tokens + self.embedding(source.ids))
        states, keys = grid.pad(tokens), grid.pad(self.key(tokens))
        summary = self.bridge(states.max(dim=1).values)
        return _Source(states, keys, grid.pad(source.ids), grid.mask, summary)

    def attend(self, source: _Source, states: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, queries, width) -> the same with its context mixed in, and the weights."""
        weights = (states @ source.keys.mT).masked_fill(~source.mask[:, None], UNSEEN).softmax(-1)
        return self.mix(torch.cat([states, weights @ source.states], dim=-1)).tanh(), weights

    def logits(self, mixed: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
        """Log chances, of writing a token freely or of copying one of `ids`."""
        free = nn.functional.linear(self.dropout(mixed), self.embedding.weight, self.bias)
        copying = self.gate(mixed).sigmoid()
        chances = (free.softmax(-1) * (1 - copying)).scatter_add(-1, ids, weights * copying)
        return (chances + 1e-12).log()


class _Writing(Writing):
    def __init__(self, decoder: LstmDecoder, source: _Source, beams: int) -> None:
        self.decoder, self.source = decoder, source
        first = source.summary[:, None].expand(-1, beams, -1)
        self.state = torch.stack([first.tanh(), first])  # (2, rows, beams, width)

    def step(self, tokens: Tensor | None) -> Tensor:
        decoder, shape = self.decoder, self.state.shape
        if tokens is None:
            tokens = self.source.ids.new_full(shape[1:3], decoder.start)
        inputs = decoder.embedding(tokens.reshape(-1, 1))
        _, state = decoder.lstm(inputs, tuple(self.state.reshape(2, 1, len(inputs), -1)))
        self.state = torch.stack(state).view(shape)
        mixed, weights = decoder.attend(self.source, self.state[0])
        return decoder.logits(mixed, weights, self.source.ids[:, None].expand_as(weights))

    def follow(self, parents: Tensor) -> None:
        self.state = self.state.take_along_dim(parents[None, :, :, None], dim=2)

    def keep(self, rows: Tensor) -> None:
        self.state = self.state[:, rows]
        self.source = _Source._make(part[rows] for part in self.source)
