"""Classifying by what the masked LM writes into a template (Schick and Schütze 2021)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Batch, Features, LongText, TokenRows, Transformer
from duibi.tasks.classify import Classify
from duibi.tasks.head import Head
from duibi.tasks.task import Pieces, Rows
from duibi.text import Ragged, label_words

_FIELD = re.compile(r"(\{text\}|\{mask\})")


class Cloze(Head):
    """A class scores the mean log chance of its word's tokens, at the masks from the first on."""

    tokens: Tensor  # (classes, masks)
    shares: Tensor

    def __init__(self, words: Sequence[np.ndarray], place: int, loss: nn.Module) -> None:
        """`place` is that of the first mask in a row; if negative, from the row's end."""
        super().__init__()
        self.place, self.loss = place, loss
        padded = [
            nn.utils.rnn.pad_sequence([torch.from_numpy(x) for x in each], batch_first=True)
            for each in (words, [np.full(len(word), 1 / len(word), np.float32) for word in words])
        ]
        self.register_buffer("tokens", padded[0].long(), persistent=False)
        self.register_buffer("shares", padded[1], persistent=False)

    def start_from(self, encoder: Any) -> None:
        self.words = encoder.language_head(must_be_trained=True)

    def forward(self, encoder: Transformer, batch: Batch) -> Tensor:
        firsts = batch.starts[:-2] + self.place + batch.lengths * (self.place < 0)
        places = firsts[:, None] + torch.arange(self.tokens.shape[1], device=firsts.device)
        states = encoder.tokens_at(batch, places.flatten().clamp(0, batch.ids.shape[0] - 1))
        logs = self.words(states, encoder.embeddings).float().log_softmax(-1)
        wanted = self.tokens.T.expand(places.shape[0], -1, -1)  # (rows, masks, classes)
        found = logs.unflatten(0, places.shape).gather(2, wanted)
        return (found * self.shares.T).sum(dim=1)


class Prompt(Classify):
    """`words` lists LABEL:WORD; a label that it lacks is its own word."""

    needs_one_label = True

    def __init__(
        self, template: str, words: str | list[str] | None, long_text: LongText | None = None
    ) -> None:
        super().__init__(long_text or "head")
        self.parts, self.words = _FIELD.split(template), words
        if sorted(self.parts[1::2]) != ["{mask}", "{text}"]:
            raise UserError(
                f"model.method.template={template} needs one {{text}} and one {{mask}}."
            )

    def fit(self, examples: Sequence[Example]) -> None:
        super().fit(examples)
        self.reserved = sum(map(len, self._frame()[:2]))
        if self.reserved + self.featurizer.shortest > self.featurizer.longest:
            raise UserError("model.method.template leaves no room for a text. Shorten it.")

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        """The template's tokens join the row's marks, so they come on top of `max_len`."""
        assert isinstance(features, TokenRows)
        (before, after, _), (ids, starts) = self._frame(), features.rows
        ends = np.stack([starts[:-1] + features.opening, starts[1:] - features.closing], axis=1)
        places, added = ends.repeat([len(before), len(after)], axis=1), [*before, *after]
        framed = replace(
            features,
            rows=Ragged(
                np.insert(ids, places.ravel(), np.tile(added, len(ends))),
                starts + len(added) * np.arange(len(starts)),
            ),
            opening=features.opening + len(before),
            closing=features.closing + len(after),
            seconds=None if features.seconds is None else features.seconds + len(before),
        )
        return super().rows(pieces, framed, max_len and max_len + len(added))

    def head(self, width: int, loss: nn.Module) -> Head:
        return Cloze(self._spelt(), self._frame()[2], loss)

    def _spelt(self) -> list[np.ndarray]:
        """The tokens of each label's word."""
        alphabet, words = self.featurizer.alphabet(), label_words(self.words, self.labels)
        if alphabet.mask is None:
            raise UserError("A prompt needs a masked LM, such as BERT.")
        ids, starts = alphabet.encode(list(words.values()))
        spelt = np.split(ids.copy(), starts[1:-1])
        for (label, word), own in zip(words.items(), spelt, strict=True):
            is_shared = sum(np.array_equal(own, other) for other in spelt) > 1
            if is_shared or not len(own) or np.isin(own, alphabet.special).any():
                raise UserError(
                    f"The word {word} of the label {label} is unknown to the model, or is another "
                    f"label's too. Give it one of its own: 'model.method.words=[{label}:WORD]'."
                )
        return spelt

    def _frame(self) -> tuple[list[int], list[int], int]:
        """The tokens before the text and after it, and the place of the first mask."""
        alphabet = self.featurizer.alphabet()
        masks = [alphabet.mask or 0] * max(map(len, self._spelt()))
        first, between, last = (alphabet.encode([part]).ids.tolist() for part in self.parts[::2])
        if self.parts[1] == "{mask}":
            return first + masks + between, last, len(alphabet.marks.opening) + len(first)
        return first, between + masks + last, -len(masks + last + alphabet.marks.closing)
