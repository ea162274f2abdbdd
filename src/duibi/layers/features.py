"""A split's texts in numbers, ready to be cut into batches."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from duibi.layers.batch import Rounding

LongText = Literal["head", "head_tail", "windows"]

_WORTH_THREADS = 500_000  # entries of a matrix


class Features(Protocol):
    @property
    def lengths(self) -> np.ndarray: ...

    @property
    def unknown_share(self) -> float | None: ...

    def cut(self, max_len: int | None, long_text: LongText = "head") -> "Cut": ...

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Any: ...

    def in_batches(self, tokens: int) -> list[np.ndarray]:
        """Every row's index, in batches for predicting that hold about `tokens` when padded."""


class Cut(NamedTuple):
    """Rows that fit `max_len`."""

    features: Features
    owners: np.ndarray  # the example that each row came from, in order
    truncated: int = 0  # examples that lost tokens
    lost_share: float = 0.0  # of all the tokens of text


@dataclass(frozen=True)
class SparseRows:
    matrix: sparse.csr_array
    unknown_share: ClassVar[None] = None

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    def cut(self, max_len: int | None, long_text: LongText = "head") -> Cut:
        return Cut(self, np.arange(self.matrix.shape[0]))

    def batch(self, indices: np.ndarray, rounding: Rounding) -> "SparseBatch":
        is_whole = np.array_equal(indices, np.arange(self.matrix.shape[0]))
        return SparseBatch(self.matrix if is_whole else self.matrix[indices])

    def in_batches(self, tokens: int) -> list[np.ndarray]:
        return [np.arange(self.matrix.shape[0])]


@dataclass(frozen=True)
class SparseBatch:
    """Stands in for a (rows, features) tensor on the left of `@`."""

    matrix: sparse.csr_array

    def __matmul__(self, weights: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(self.matrix, weights)
        return product


class _SparseProduct(torch.autograd.Function):
    """SciPy multiplies by the transpose without building it."""

    @staticmethod
    def forward(context: Any, matrix: sparse.csr_array, weights: Tensor) -> Tensor:
        context.matrix = matrix
        return _product(matrix, weights.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, _product(context.matrix.T, gradients[0])


def _product(matrix: sparse.sparray, dense: Tensor) -> Tensor:
    """Threads share out the columns, which changes no bit. SciPy is quickest with one column."""
    threads, columns = torch.get_num_threads(), dense.shape[1]
    if matrix.nnz < _WORTH_THREADS:
        return torch.from_numpy(matrix @ dense.numpy())
    blocks = np.array_split(dense.numpy(), columns if columns <= 2 else min(threads, columns), 1)
    with ThreadPoolExecutor(threads) as pool:
        return torch.cat([*map(torch.from_numpy, pool.map(matrix.__matmul__, blocks))], dim=1)
