from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from duibi.layers.batch import Rounding
from duibi.layers.features import Cut, LongText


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
