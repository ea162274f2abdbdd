from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count, repeat
from typing import NamedTuple, Self

import numpy as np

UNKNOWN = 0
COVERED_PERCENT = 95  # of the training rows, by max_len=auto


class Ragged(NamedTuple):
    """Rows of ids laid end to end; row i is `ids[starts[i] : starts[i + 1]]`."""

    ids: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Iterable[int]]) -> Self:
        ids, starts = array("i"), [0]
        for row in rows:
            ids.extend(row)
            starts.append(len(ids))
        return cls(np.frombuffer(ids, dtype=np.int32), np.array(starts, dtype=np.int64))


class Vocabulary:
    """Tokens numbered from 1, commonest first. Any other token is UNKNOWN."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self._ids = dict(zip(tokens, count(1)))

    def __len__(self) -> int:
        return len(self.tokens) + 1

    @classmethod
    def fit(
        cls, rows: Iterable[Iterable[str]], min_count: int, max_size: int | None
    ) -> tuple[Self, Ragged]:
        """Builds the vocabulary and encodes the rows in one pass over the corpus."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        ids, starts = Ragged.of(map(numbers.__getitem__, row) for row in rows)
        counts = np.bincount(ids, minlength=len(numbers))
        ranked = np.argsort(-counts, kind="stable")
        kept = ranked[counts[ranked] >= min_count][:max_size]
        renumbered = np.full(len(numbers), UNKNOWN, dtype=np.int32)
        renumbered[kept] = np.arange(1, len(kept) + 1)
        tokens = list(numbers)
        return cls([tokens[number] for number in kept]), Ragged(renumbered[ids], starts)

    def encode(self, rows: Iterable[Iterable[str]]) -> Ragged:
        return Ragged.of(map(self._ids.get, row, repeat(UNKNOWN)) for row in rows)
