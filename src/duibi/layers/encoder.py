"""The second half of a model below its head: from features to vectors."""

from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from duibi.errors import UserError
from duibi.layers.alphabet import Alphabet
from duibi.layers.decoder import Decoder
from duibi.layers.lstm_decoder import LstmDecoder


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
    shape: dict[str, int] | None = None  # once it is pruned

    def take_shape(self, shape: dict[str, int]) -> None:
        """Shrinks to a saved `shape`, before its weights are loaded."""
        raise NotImplementedError

    def expect_weights(self, names: Collection[str]) -> None:
        """Called with the names of its saved weights, before those are loaded."""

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

    def advance(self, share: float) -> None:
        """Before each step, with the share of the training that is then done."""

    def extra_loss(self) -> Tensor | float:
        """A term that the latest forward pass adds to the task's loss.

        Let go of it here: a term that is kept holds its autograd graph, which spoils a capture.
        """
        return 0.0
