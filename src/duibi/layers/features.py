"""A split's texts in numbers, ready to be cut into batches."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from duibi.layers.batch import Batch, Rounding
from duibi.text import Ragged


class Features(Protocol):
    rows_at_once: ClassVar[int]  # the batch size when predicting

    @property
    def lengths(self) -> np.ndarray: ...

    @property
    def unknown_share(self) -> float | None: ...

    def cut(self, max_len: int | None) -> Self: ...

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Any: ...


@dataclass(frozen=True)
class TokenRows:
    """`closing` tokens, such as BERT's [SEP], end every row and survive a cut."""

    rows: Ragged
    unknown: int | None
    closing: int = 0
    rows_at_once: ClassVar[int] = 64

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.rows.starts)

    @property
    def unknown_share(self) -> float:
        return float(np.mean(self.rows.ids == self.unknown))

    def cut(self, max_len: int | None) -> Self:
        (ids, starts), lengths = self.rows, self.lengths
        if max_len is None or lengths.max() <= max_len:
            return self
        kept = np.ones(len(ids), dtype=bool)
        for row in np.flatnonzero(lengths > max_len):
            kept[starts[row] + max_len - self.closing : starts[row + 1] - self.closing] = False
        starts = np.concatenate([[0], np.minimum(lengths, max_len).cumsum()])
        return replace(self, rows=Ragged(ids[kept], starts))

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Batch:
        ids, starts = self.rows
        return Batch.pack([ids[starts[i] : starts[i + 1]] for i in indices], rounding)


@dataclass(frozen=True)
class SparseRows:
    matrix: sparse.csr_array
    rows_at_once: ClassVar[int] = 65_536
    unknown_share: ClassVar[None] = None

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    def cut(self, max_len: int | None) -> Self:
        return self

    def batch(self, indices: np.ndarray, rounding: Rounding) -> "SparseBatch":
        return SparseBatch(self.matrix[indices])


@dataclass(frozen=True)
class SparseBatch:
    """Stands in for a (rows, features) tensor on the left of `@`."""

    matrix: sparse.csr_array

    def __matmul__(self, weights: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(self.matrix, weights)
        return product


class _SparseProduct(torch.autograd.Function):
    """SciPy multiplies by the transpose without building it, and ignores the thread count."""

    @staticmethod
    def forward(context: Any, matrix: sparse.csr_array, weights: Tensor) -> Tensor:
        context.matrix = matrix
        return torch.from_numpy(matrix @ weights.detach().numpy())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.matrix.T @ gradients[0].numpy())
