import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from scipy import sparse
from torch import Tensor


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
