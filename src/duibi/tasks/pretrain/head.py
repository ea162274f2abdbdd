from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, gelu

from duibi.errors import UserError
from duibi.layers import Batch, Transformer
from duibi.losses import NO_TARGET
from duibi.tasks.head import Head
from duibi.tasks.pretrain.instances import Masked

_DETECTION_WEIGHT = 50  # as in ELECTRA


class Guesses(NamedTuple):
    words: Tensor  # (places, vocabulary)
    pairs: Tensor | None  # (rows, 2)
    detected: Tensor | None = None  # (tokens,) logits
    is_replaced: Tensor | None = None


class Detector(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense, self.verdict = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, states: Tensor) -> Tensor:
        return self.verdict(gelu(self.dense(states)))[:, 0].float()


class Pretrainer(Head):
    """With a generator, that is the masked LM, and the encoder finds the tokens it has replaced."""

    def __init__(self, width: int, loss: nn.Module, pairs: bool, generator: float | None) -> None:
        super().__init__()
        self.loss, self.share = loss, generator
        self.pairs = nn.Linear(width, 2) if pairs else None
        self.detector = Detector(width) if generator else None

    def start_from(self, encoder: Any) -> None:
        if not isinstance(encoder, Transformer):
            raise UserError("This encoder cannot be pre-trained. Give model=bert or bert_small.")
        if self.share:
            self.generator = encoder.smaller(self.share)
        self.words = (self.generator if self.share else encoder).language_head()
        for name, head in self.exported().items():
            encoder.start_head(name, head)

    def exported(self) -> dict[str, nn.Module]:
        words = None if self.share else self.words
        heads = {"words": words, "pairs": self.pairs, "detector": self.detector}
        return {name: head for name, head in heads.items() if head is not None}

    def forward(self, encoder: Transformer, batch: Masked) -> Guesses:
        tokens, count = batch.tokens, len(batch.places)
        if self.detector is None:
            states = encoder.tokens_at(tokens, torch.cat([batch.places, tokens.starts[:-2]]))
            words = self.words(states[:count], encoder.embeddings).float()
            return Guesses(words, self._pairs(encoder, states[count:]))
        states = self.generator.tokens_at(tokens, batch.places)
        words = self.words(states, encoder.embeddings).float()
        chances = words.detach().softmax(-1)
        if self.training:  # the largest of these is a draw; scoring takes the likeliest instead
            chances = chances / torch.empty_like(chances).exponential_()
        drawn = chances.argmax(-1) * (batch.wanted != NO_TARGET)
        ids = tokens.ids.scatter(0, batch.places, drawn)
        is_replaced = ids != tokens.ids.scatter(0, batch.places, batch.wanted.clamp(min=0))
        states = encoder.tokens(tokens._replace(ids=ids))
        pairs = self._pairs(encoder, tokens.first(states))
        return Guesses(words, pairs, self.detector(states), is_replaced)

    def cost(self, outputs: Any, targets: Tensor, batch: Masked) -> Tensor:
        words, pairs, detected, is_replaced = outputs
        # A small batch may have nothing masked, or no pair.
        loss = self.loss(words, targets).where((targets != NO_TARGET).any(), 0)
        if pairs is not None:
            mean = cross_entropy(pairs, batch.is_false, ignore_index=NO_TARGET)
            loss = loss + mean.where((batch.is_false != NO_TARGET).any(), 0)
        if detected is not None:
            is_real = _is_real(batch.tokens)
            total = binary_cross_entropy_with_logits(
                detected, is_replaced.float(), is_real.float(), reduction="sum"
            )
            loss = loss + _DETECTION_WEIGHT * total / is_real.sum()
        return loss

    def per_row(self, outputs: Any, batch: Masked) -> Tensor:
        """(rows, 8): the tally that `TallyScorer` reads."""
        words, pairs, detected, is_replaced = outputs
        tokens, wanted, is_false = batch.tokens, batch.wanted, batch.is_false
        tally = words.new_zeros(len(is_false), 8)
        surprise = cross_entropy(words, wanted, ignore_index=NO_TARGET, reduction="none")
        parts = surprise, wanted != NO_TARGET, words.argmax(-1) == wanted, wanted != NO_TARGET
        tally[:, :4].index_add_(0, tokens.owners[batch.places], torch.stack(parts, dim=1))
        if pairs is not None:
            tally[:, 4], tally[:, 5] = pairs.argmax(-1) == is_false, is_false != NO_TARGET
        if detected is not None:
            is_right = ((detected > 0) == is_replaced) & _is_real(tokens)
            tally[:, 6].index_add_(0, tokens.owners, is_right.float())
            tally[:, 7] = tokens.lengths
        return tally

    def _pairs(self, encoder: Transformer, first: Tensor) -> Tensor | None:
        return None if self.pairs is None else self.pairs(encoder.pooler(first)).float()


def _is_real(tokens: Batch) -> Tensor:
    return torch.arange(len(tokens.ids), device=tokens.ids.device) < tokens.starts[-2]
