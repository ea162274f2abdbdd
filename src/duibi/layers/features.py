"""A split's texts in numbers, ready to be cut into batches."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from duibi.layers.batch import Rounding

type LongText = Literal["head", "head_tail", "windows"]


class Features(Protocol):
    @property
    def lengths(self) -> np.ndarray: ...

    @property
    def unknown_share(self) -> float | None: ...

    def cut(self, max_len: int | None, long_text: LongText = "head") -> Cut: ...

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

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Any:
        from duibi.layers.sparse_batch import SparseBatch  # loads torch

        is_whole = np.array_equal(indices, np.arange(self.matrix.shape[0]))
        return SparseBatch(self.matrix if is_whole else self.matrix[indices])

    def in_batches(self, tokens: int) -> list[np.ndarray]:
        return [np.arange(self.matrix.shape[0])]
