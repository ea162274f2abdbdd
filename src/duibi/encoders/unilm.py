"""BERT as a decoder: the source sees all of itself, and the target that and its own past.

No source token sees the target, so the source runs first, packed, and leaves its keys and values.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from duibi.encoders.bert_layers import after_attention, joint_projection, project
from duibi.layers import Batch, Decoder, LanguageHead, Writing


class UniLm(Decoder):
    def __init__(self, words: LanguageHead, start: int) -> None:
        super().__init__()
        self.words, self.start = words, start

    def forward(self, encoder: Any, source: Batch, target: Batch) -> Tensor:
        grid, positions = target.grid(), source.lengths.index_select(0, target.owners)
        inputs = target.previous(self.start)
        states = encoder.embed(inputs, positions + target.positions, torch.ones_like(inputs))
        past = (grid.steps <= grid.steps[:, None]).expand(len(grid.mask), -1, -1)
        visible = torch.cat([source.grid().mask[:, None].expand(-1, target.width, -1), past], -1)
        for layer, read in zip(encoder.layers, _read(encoder, source), strict=True):
            qkv = _by_head(grid.pad(project(layer, states)))
            keys, values = torch.cat([read, qkv[1:]], dim=3)
            rate = layer.dropout.p * self.training
            context = scaled_dot_product_attention(qkv[0], keys, values, visible[:, None], rate)
            context = target.unpad(context.transpose(1, 2)).flatten(1)
            states = after_attention(layer, context, states)
        return self.words(states, encoder.embeddings)

    def begin(self, encoder: Any, source: Batch, beams: int, steps: int) -> Writing:
        return _Writing(self, encoder, source, beams, steps)


class _Writing(Writing):
    """A row's beams share one cache that only grows; a mask says which cells are whose past.

    So following a beam moves no key, and the source is stored and read once for all of them.
    """

    def __init__(self, decoder: UniLm, encoder: Any, source: Batch, beams: int, steps: int) -> None:
        self.decoder, self.encoder, self.room = decoder, encoder, source.width + beams * steps
        self.caches = list(map(self._with_room, _read(encoder, source)))
        self.joints = list(map(joint_projection, encoder.layers))
        self.positions = source.lengths[:, None].expand(-1, beams)
        self.visible = source.grid().mask[:, None].expand(-1, beams, -1)  # (rows, beams, cells)

    def step(self, tokens: Tensor | None) -> Tensor:
        rows, beams, used = self.visible.shape
        if tokens is None:
            tokens = torch.full_like(self.positions, self.decoder.start)
        itself = torch.eye(beams, dtype=torch.bool, device=tokens.device).expand(rows, -1, -1)
        self.visible, ids = torch.cat([self.visible, itself], dim=-1), tokens.flatten()
        states = self.encoder.embed(ids, self.positions.flatten(), torch.ones_like(ids))
        for layer, joint, cache in zip(self.encoder.layers, self.joints, self.caches, strict=True):
            qkv = _by_head(project(layer, states, joint).unflatten(0, (rows, beams)))
            cache[..., used : used + beams, :] = qkv[1:]
            keys, values = cache[..., : used + beams, :]
            context = scaled_dot_product_attention(qkv[0], keys, values, self.visible[:, None])
            states = after_attention(layer, context.transpose(1, 2).reshape(len(ids), -1), states)
        self.positions = self.positions + 1
        return self.decoder.words(states, self.encoder.embeddings).unflatten(0, (rows, beams))

    def follow(self, parents: Tensor) -> None:
        self.visible = self.visible.take_along_dim(parents[..., None], dim=1)

    def keep(self, rows: Tensor) -> None:
        self.visible, self.positions = self.visible[rows], self.positions[rows]
        for number, cache in enumerate(self.caches):
            self.caches[number] = self._with_room(cache[:, rows, :, : self.visible.shape[-1]])

    def _with_room(self, cells: Tensor) -> Tensor:
        cache = cells.new_empty(*cells.shape[:3], self.room, cells.shape[-1])
        cache[..., : cells.shape[3], :] = cells
        return cache


def _read(encoder: Any, source: Batch) -> list[Tensor]:
    """Each layer's keys and values: (2, rows, heads, length, head_size)."""
    states = encoder.embed(source.ids, source.positions, torch.zeros_like(source.ids))
    attend, grid, kept = encoder.attention(source), source.grid(), []
    for layer in encoder.layers:
        kept.append(_by_head(grid.pad((qkv := project(layer, states))[:, 1:])))
        if len(kept) < len(encoder.layers):
            states = after_attention(layer, attend(qkv, layer.dropout).flatten(1), states)
    return kept


def _by_head(padded: Tensor) -> Tensor:
    """(rows, length, kinds, heads, head_size) -> (kinds, rows, heads, length, head_size)"""
    return padded.permute(2, 0, 3, 1, 4)
