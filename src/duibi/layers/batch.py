"""Rows of tokens packed end to end, and padded views of them.

Every tensor's shape is known on the host, so no step waits for the device and a step can be
replayed as a CUDA graph.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor


class Rounding(NamedTuple):
    """A batch gets at least `rows` rows; its token count and width become multiples of these."""

    rows: int = 0
    tokens: int = 1
    width: int = 1


class Batch(NamedTuple):
    """Real rows, then empty rows up to the batch size, then one filler row that nothing reads."""

    ids: Tensor  # (tokens,)
    positions: Tensor  # (tokens,) within the row; 0 throughout the filler
    owners: Tensor  # (tokens,) the row of each token; 0 throughout the filler
    starts: Tensor  # (rows + 2,) int32: of each row, of the filler, and its end
    width: int  # no real row is longer
    reach: int  # no row is longer, the filler included
    seconds: Tensor | None = None  # (rows,) where in each row of a pair its second text begins
    sizes: Tensor | None = None  # (rows,) only in an exported graph, whose rows keep their padding

    @classmethod
    def pack(
        cls,
        rows: Sequence[np.ndarray],
        rounding: Rounding = Rounding(),
        seconds: np.ndarray | None = None,
    ) -> Self:
        lengths = np.zeros(max(len(rows), rounding.rows), dtype=np.int64)
        lengths[: len(rows)] = [len(row) for row in rows]
        real = int(lengths.sum())
        # Large batches vary more in size, so their buckets are wider.
        bucket = rounding.tokens << max(0, (real // (32 * rounding.tokens)).bit_length())
        total = real + bucket - real % bucket  # never without filler: empty rows point at it
        starts = np.concatenate([[0], lengths.cumsum(), [total]])
        ids, positions, owners = np.zeros((3, total), dtype=np.int64)
        ids[:real] = np.concatenate(rows)
        owners[:real] = np.repeat(np.arange(len(lengths)), lengths)
        positions[:real] = np.arange(real) - starts[owners[:real]]
        width = -(-max(int(lengths.max()), 1) // rounding.width) * rounding.width
        tensors = map(torch.from_numpy, (ids, positions, owners, starts.astype(np.int32)))
        filled = None if seconds is None else np.pad(seconds, (0, len(lengths) - len(rows)))
        pairs = None if filled is None else torch.from_numpy(filled)
        return cls._make([*tensors, width, max(width, bucket), pairs, None])

    @classmethod
    def padded(cls, ids: Tensor, mask: Tensor, segments: Tensor | None = None) -> Self:
        """From (rows, width) tensors. No shape depends on their values."""
        (rows, width), sizes = ids.shape, mask.sum(dim=1)
        owners, positions = torch.meshgrid(torch.arange(rows), torch.arange(width), indexing="ij")
        seconds = None if segments is None else sizes - (segments * mask).sum(dim=1)
        parts = ids.flatten(), positions.flatten(), owners.flatten(), torch.arange(rows + 2) * width
        return cls(*parts, width, width, seconds, sizes)

    @property
    def lengths(self) -> Tensor:
        return self.starts.diff()[:-1] if self.sizes is None else self.sizes

    @property
    def segments(self) -> Tensor:
        """(tokens,): 1 in the second text of a pair, and otherwise 0."""
        if self.seconds is None:
            return torch.zeros_like(self.ids)
        return (self.positions >= self.seconds.index_select(0, self.owners)).long()

    def first(self, states: Tensor) -> Tensor:
        """(tokens, ...) -> (rows, ...): each row's first token."""
        return states.index_select(0, self.starts[:-2])

    def shifted(self, states: Tensor, offset: int) -> Tensor:
        """(tokens, width): the state `offset` tokens further on in the row, or zeros."""
        places = self.positions + offset
        is_inside = (places >= 0) & (places < self.lengths.index_select(0, self.owners))
        return states.roll(-offset, 0) * is_inside[:, None]

    def previous(self, start: int) -> Tensor:
        """(tokens,): the token before each, and `start` before a row's first."""
        return self.ids.roll(1).masked_fill(self.positions == 0, start)

    def tight(self) -> Batch:
        """No wider than its longest row, since a stock model's positions may end there."""
        return self._replace(width=int(self.lengths.max())) if self.sizes is None else self

    def grid(self) -> Grid:
        return Grid(self.starts[:-2], self.lengths, self.width)

    def halves(self) -> tuple[Grid, Grid]:
        """A grid for the first text of each pair, and one for the second."""
        assert self.seconds is not None
        starts, seconds = self.starts[:-2], self.seconds
        second = Grid(starts + seconds, self.lengths - seconds, self.width)
        return Grid(starts, seconds, self.width), second

    def parted(self) -> Batch:
        """With each text of a pair as a row of its own."""
        assert self.seconds is not None
        starts, segments = self.starts[:-2], self.segments
        both = torch.stack([starts, starts + self.seconds.to(starts.dtype)], dim=1).flatten()
        halves = torch.stack([self.seconds, self.lengths - self.seconds], dim=1).flatten()
        return self._replace(
            positions=self.positions - segments * self.seconds.index_select(0, self.owners),
            owners=2 * self.owners + segments,
            starts=torch.cat([both, self.starts[-2:]]),
            seconds=None,
            sizes=None if self.sizes is None else halves,
        )

    def unpad(self, padded: Tensor) -> Tensor:
        """(rows, width, ...) -> (tokens, ...)"""
        return padded.flatten(0, 1).index_select(0, self.owners * self.width + self.positions)


class Grid:
    """Where some rows' tokens stand when each is padded on the right to `width`."""

    def __init__(self, starts: Tensor, lengths: Tensor, width: int) -> None:
        self.starts, self.lengths = starts[:, None], lengths[:, None]
        self.steps = torch.arange(width, device=starts.device)
        self.mask = self.steps < self.lengths  # (rows, width), True at real tokens

    @property
    def visible(self) -> Tensor:
        """`mask` for a softmax, which would give NaN in an empty row."""
        return self.mask | (self.steps == 0)

    def index(self, reverse: bool = False) -> Tensor:
        """(rows, width): the token in each cell. Padding repeats the row's first."""
        offsets = self.lengths - 1 - self.steps if reverse else self.steps
        return self.starts + offsets * self.mask

    def pad(self, states: Tensor, reverse: bool = False) -> Tensor:
        """(tokens, ...) -> (rows, width, ...)"""
        index = self.index(reverse)
        return states.index_select(0, index.flatten()).unflatten(0, index.shape)
