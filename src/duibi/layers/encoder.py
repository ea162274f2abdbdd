"""The two halves of a model below its head: text to features, features to vectors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers.alphabet import Alphabet
from duibi.layers.decoder import Decoder
from duibi.layers.features import Features
from duibi.layers.lstm_decoder import LstmDecoder
from duibi.text import COVERED_PERCENT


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


class Encoding(NamedTuple):
    tokens: Tensor | None  # (tokens, width), packed like the batch
    pooled: Any  # (rows, width): a Tensor, or a SparseBatch


class Encoder(nn.Module):
    """Built as `Encoder(featurizer.size, **settings)`; maps a batch to an Encoding."""

    width: int
    precisions: ClassVar[tuple[str, ...]] = ("fp32",)  # fastest first
    uses_gpu: ClassVar[bool] = True
    compilable: ClassVar[bool] = False
    is_frozen: ClassVar[bool] = False  # its pooled vectors are then worked out once, beforehand
    capturable = False  # True promises that no step reads a device tensor on the host

    def expect_pairs(self) -> None:
        """Called once after it is built, if its rows will be pairs."""

    def compile_layers(self) -> None:
        """Called once on a `compilable` encoder, under `runtime.compile`."""

    def halved(self) -> list[Tensor]:
        """Weights that it only ever uses under autocast, so that 16-bit copies can stand in."""
        return []

    def pool(self, batch: Any) -> Any:
        """The pooled vectors alone. Override it where they cost less than the token states."""
        return self(batch).pooled

    def tokens(self, batch: Any) -> Tensor:
        """The token states alone."""
        states: Tensor | None = self(batch).tokens
        if states is None:
            raise UserError(
                "This task needs a state for each token, which the encoder does not give."
            )
        return states

    def vectors(self, batch: Any) -> Any:
        """What stands for each text outside duibi."""
        return self.pool(batch)

    def start_head(self, name: str, head: nn.Module) -> bool:
        """Fills `head` from the pretrained model's of this name, such as `qa_outputs`, if any."""
        return False

    def decoder(self, alphabet: Alphabet) -> Decoder:
        return LstmDecoder(self.width, alphabet.size, alphabet.end)

    def extra_loss(self) -> Tensor | float:
        """A term that the latest forward pass adds to the task's loss."""
        return 0.0
