"""The first half of a model: from text to features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers.alphabet import Alphabet
from duibi.layers.features import Features
from duibi.text import COVERED_PERCENT, Origins


class Featurizer(ABC):
    """Fitted on the training split alone. Its state is plain data."""

    shortest, longest = 1, 1_000_000  # the values of max_len that it can serve
    paired = False  # `fit` sets it where the examples are pairs, and it reads both their texts
    can_locate = False
    locates = False  # a task sets it, and its rows then have the offsets of their tokens
    writes = False  # a task sets it, and its tokens must then spell a text as it was
    is_blind = False  # the task then answers by its own rule of thumb

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of distinct token ids, or of sparse features."""

    @abstractmethod
    def fit(self, examples: Sequence[Example]) -> Features:
        """Learns from the training rows, and returns their features."""

    @abstractmethod
    def __call__(self, examples: Sequence[Example]) -> Features: ...

    def learn(self, examples: Sequence[Example]) -> None:
        """`fit` without the features. Only the first example says whether they are pairs."""
        raise _no_tokens()

    def alphabet(self) -> Alphabet:
        raise _no_tokens()

    def cleaned(self, text: str, origins: Origins | None = None) -> str:
        """The text as the model is to read it."""
        return text

    def covering(self, lengths: np.ndarray) -> int:
        """What `max_len=auto` means for training rows of these lengths."""
        covering = int(np.percentile(lengths, COVERED_PERCENT, method="higher"))
        return min(max(covering, self.shortest), self.longest)

    @abstractmethod
    def state(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None: ...


def _no_tokens() -> UserError:
    return UserError(
        "This task predicts tokens, which this model's features are not. "
        "Give model=bert, or to generate also model=baseline, lstm or bart."
    )
