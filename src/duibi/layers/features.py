"""A split's texts in numbers, ready to be cut into batches."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from duibi.layers.batch import Rounding

LongText = Literal["head", "head_tail", "windows"]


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

    features: Any  # Features, of which nothing more is cut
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
class DenseRows:
    """A frozen encoder's vectors, in the place of the rows that they came from."""

    vectors: Tensor
    lengths: np.ndarray
    unknown_share: ClassVar[None] = None

    def cut(self, max_len: int | None, long_text: LongText = "head") -> Cut:
        return Cut(self, np.arange(len(self.vectors)))

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Tensor:
        missing = max(rounding.rows - len(indices), 0)
        return torch.nn.functional.pad(self.vectors[indices], (0, 0, 0, missing))

    def in_batches(self, tokens: int) -> list[np.ndarray]:
        return [np.arange(len(self.vectors))]


@dataclass(frozen=True)
class SparseBatch:
    """Stands in for a (rows, features) tensor on the left of `@`."""

    matrix: sparse.csr_array

    def __matmul__(self, weights: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(self, weights)
        return product

    @cached_property
    def transposed(self) -> sparse.csr_array:
        return self.matrix.T.tocsr()


class _SparseProduct(torch.autograd.Function):
    """torch's own backward pass would build the transpose anew each time."""

    @staticmethod
    def forward(context: Any, batch: SparseBatch, weights: Tensor) -> Tensor:
        context.batch = batch
        return _product(batch.matrix, weights.detach())

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, _product(context.batch.transposed, gradients[0])


def _product(matrix: sparse.csr_array, dense: Tensor) -> Tensor:
    if not torch.backends.mkl.is_available():  # only MKL's kernel is known to beat SciPy's
        return torch.from_numpy(matrix @ dense.numpy())
    starts, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        return (
            torch.sparse_csr_tensor(starts, columns, values, matrix.shape, check_invariants=False)
            @ dense
        )
