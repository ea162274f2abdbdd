"""Bags of words and character n-grams, for a linear model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from duibi import text
from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Featurizer, SparseRows
from duibi.text import Ragged, Vocabulary

_TEXTS_AT_ONCE = 20_000  # even, so that no pair is parted


class Tfidf(Featurizer):
    """One block of features for jieba words and one for n-grams, each scaled to unit length.

    `min_count` and `max_features` apply to each block. `weighting` is "counts", "tfidf" or
    "log_tfidf", which takes 1 + log(count) for the count. A pair has these features three times:
    for what only its first text holds, only its second, and both; then the size of each part.
    """

    def __init__(
        self,
        words: bool,
        ngrams: Annotated[int, Field(ge=0, le=8)],
        weighting: Literal["counts", "tfidf", "log_tfidf"],
        min_count: PositiveInt,
        max_features: PositiveInt | None,
        segmenter: text.Library | None = None,
        mode: text.Mode | None = None,
        dictionary: Sequence[str] | None = None,
    ) -> None:
        self.weighting, self.min_count, self.max_features = weighting, min_count, max_features
        self.splitters: list[Callable[[Sequence[str]], Iterator[list[str]]]] = []
        if words:
            self.splitters.append(text.Segmenter(segmenter, mode, dictionary).each)
        if ngrams:
            self.splitters.append(partial(map, partial(text.character_ngrams, longest=ngrams)))
        if not self.splitters:
            raise UserError("model.featurizer has no features. Set words=true, or ngrams above 0.")
        self.vocabularies: list[Vocabulary] = []
        self.idfs: list[np.ndarray] = []

    @property
    def size(self) -> int:
        size = sum(len(idf) for idf in self.idfs)
        return 3 * (size + 1) if self.paired else size

    def fit(self, examples: Sequence[Example]) -> SparseRows:
        self.paired, texts = examples[0].text_pair is not None, _texts(examples)
        self.vocabularies, self.idfs, blocks = [], [], []
        for split in self.splitters:
            vocabulary, rows = Vocabulary.fit(split(texts), self.min_count, self.max_features)
            blocks.append(slices := _count(rows, vocabulary))
            documents = reduce(add, (np.bincount(s.indices, minlength=s.shape[1]) for s in slices))
            self.vocabularies.append(vocabulary)
            self.idfs.append(np.log((1 + len(texts)) / (1 + documents)) + 1)
            del rows
        return self._weigh(blocks)

    def __call__(self, examples: Sequence[Example]) -> SparseRows:
        return self._weigh(
            [
                _count(vocabulary.encode(split(_texts(examples))), vocabulary)
                for split, vocabulary in zip(self.splitters, self.vocabularies, strict=True)
            ]
        )

    def _weigh(self, blocks: list[list[sparse.csr_array]]) -> SparseRows:
        """A slice of rows at a time, each freed when done: a large corpus fills the memory."""
        slices = []
        while blocks[0]:
            parts = [self._weights(b.pop(0), idf) for b, idf in zip(blocks, self.idfs, strict=True)]
            joined = sparse.hstack(parts, format="csr")
            slices.append(_compared(joined[::2], joined[1::2]) if self.paired else joined)
        return SparseRows(sparse.vstack(slices, format="csr"))

    def _weights(self, counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
        block = counts.astype(np.float64)
        if self.weighting == "log_tfidf":
            block.data = 1 + np.log(block.data)
        if self.weighting != "counts":
            block.data *= idf[block.indices]
            norms = np.sqrt(block.power(2).sum(axis=1))
            block.data /= np.repeat(norms, np.diff(block.indptr))
        return block

    def state(self) -> dict[str, Any]:
        return {
            "tokens": [vocabulary.tokens for vocabulary in self.vocabularies],
            "idfs": [idf.tolist() for idf in self.idfs],
            "paired": self.paired,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.vocabularies = [Vocabulary(tokens) for tokens in state["tokens"]]
        self.idfs = [np.array(idf) for idf in state["idfs"]]
        self.paired = state.get("paired", False)


def _texts(examples: Sequence[Example]) -> list[str]:
    return [each for example in examples for each in example.texts]


def _count(rows: Ragged, vocabulary: Vocabulary) -> list[sparse.csr_array]:
    slices = []
    for first in range(0, len(rows.starts) - 1, _TEXTS_AT_ONCE):
        starts = rows.starts[first : first + _TEXTS_AT_ONCE + 1]
        ids = rows.ids[starts[0] : starts[-1]].copy()
        offsets = (starts - starts[0]).astype(np.int32)
        shape = len(starts) - 1, len(vocabulary)
        counts = sparse.csr_array((np.ones(len(ids), np.int32), ids, offsets), shape)
        counts.sum_duplicates()
        slices.append(counts[:, text.UNKNOWN + 1 :])
    return slices


def _compared(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    parts = [first - first * (second > 0), second - second * (first > 0), (first * second).sqrt()]
    sizes = np.stack([part.power(2).sum(axis=1) for part in parts], axis=1)
    return sparse.hstack([*parts, sparse.csr_array(sizes)], format="csr")
