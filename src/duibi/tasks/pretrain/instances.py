"""A corpus cut into rows of whole sentences, which are paired and masked as they are drawn."""

from array import array
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from duibi.errors import UserError
from duibi.layers import Alphabet, Batch, Rounding, by_length
from duibi.losses import NO_TARGET
from duibi.tasks.head import filled
from duibi.tasks.pretrain.corpus import TokenStore
from duibi.tasks.pretrain.masking import Masking

type Pairs = Literal["next", "order"]


class Masked(NamedTuple):
    tokens: Batch
    places: Tensor  # of the tokens to predict; spare ones point at the filler
    wanted: Tensor
    is_false: Tensor  # (rows,) of a pair; NO_TARGET for a row of one sentence


@dataclass(frozen=True)
class Instances:
    """A row's pair and mask follow from `draw` and its number alone, and not from its batch."""

    store: TokenStore
    alphabet: Alphabet
    masking: Masking
    pairs: Pairs | None
    room: int  # in a row, beside its marks
    bounds: np.ndarray  # (rows + 1,): each row's first token, and the end
    owners: np.ndarray  # the document of each
    draw: tuple[int, int] = (0, 0)  # dev and test keep this one

    @classmethod
    def of(
        cls,
        store: TokenStore,
        alphabet: Alphabet,
        masking: Masking,
        pairs: Pairs | None,
        max_len: int | None,
    ) -> Self:
        room = (max_len or 0) - store.marks - len(alphabet.marks.middle) * bool(pairs)
        if room < 2:
            raise UserError(f"max_len={max_len} leaves no room for text. Raise it.")
        bounds = array("q")
        for start, end in pairwise(store.documents.tolist()):
            while end - start > room:
                bounds.append(start)
                inner = store.inner_sentences(start, start + room + 1)
                start = int(inner[-1]) if len(inner) else start + room
            bounds.extend([start] * (start < end))
        owners = store.documents.searchsorted(bounds, "right") - 1
        return cls(
            store, alphabet, masking, pairs, room, np.append(bounds, store.documents[-1]), owners
        )

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds) + self.store.marks

    def documents_with_pairs(self) -> int:
        counts = np.diff(self.store.sentences.searchsorted(self.store.documents))
        return int(np.count_nonzero(counts > 1))

    def in_batches(self, tokens: int) -> list[np.ndarray]:
        return by_length(self.lengths, tokens)

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Masked:
        rows, draws, seconds, is_false = [], [], [], []
        for index in indices.tolist():
            generator = np.random.default_rng([*self.draw, index])
            texts, verdict = self._texts(index, generator)
            row, second = self._framed(texts)
            rows.append(row)
            draws.append(generator.random((4, len(row))))
            seconds.append(second)
            is_false.append(verdict)
        whole = np.concatenate(rows)
        seen, places = self.masking(
            whole["id"], whole["opens_unit"], np.hstack(draws), self.alphabet
        )
        cuts = np.cumsum([len(row) for row in rows[:-1]], dtype=int)
        tokens = Batch.pack(np.split(seen, cuts), rounding, np.array(seconds))
        spare = rounding.tokens - len(places) % rounding.tokens
        return Masked(
            tokens,
            torch.from_numpy(np.pad(places, (0, spare), constant_values=len(tokens.ids) - 1)),
            filled(whole["id"][places].astype(np.int64), len(places) + spare),
            filled(np.array(is_false), len(tokens.lengths)),
        )

    def _texts(self, index: int, generator: np.random.Generator) -> tuple[list[np.ndarray], int]:
        """A row's one text or two, and whether the pair is a false one."""
        (start, end), tokens = self.bounds[index : index + 2], self.store.tokens
        inner = self.store.inner_sentences(start, end) if self.pairs else ()
        before, after = self.owners.searchsorted(self.owners[index] + np.arange(2))
        elsewhere = len(self.owners) - (after - before)
        if not len(inner) or (self.pairs == "next" and not elsewhere):
            return [tokens[start:end]], NO_TARGET
        middle = generator.choice(inner)
        texts = [tokens[start:middle], tokens[middle:end]]
        if generator.random() < 0.5:
            return texts, 0
        if self.pairs == "order":
            return texts[::-1], 1
        other = generator.integers(elsewhere)
        start, end = self.bounds[other + (after - before) * (other >= before) :][:2]
        # Whole sentences if any fit, since a broken one would give the answer away.
        earliest = max(start, end - self.room + len(texts[0]))
        whole = self.store.inner_sentences(earliest - 1, end)
        return [texts[0], tokens[generator.choice(whole) if len(whole) else earliest : end]], 1

    def _framed(self, texts: list[np.ndarray]) -> tuple[np.ndarray, int]:
        """With its marks; and where its second text begins."""
        kind = self.store.tokens.dtype
        opening, middle, closing = (
            np.array([(mark, True) for mark in marks], kind) for marks in self.alphabet.marks
        )
        parts = [opening, texts[0], *([middle, texts[1]] if len(texts) > 1 else []), closing]
        row, second = np.concatenate(parts), sum(map(len, parts[:3]))
        row["opens_unit"][[len(opening), min(second, len(row) - 1)]] = True  # a cut word's rest
        return row, second
