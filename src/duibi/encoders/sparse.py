"""Bags of words and character n-grams, for a linear model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse

from duibi import text
from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Encoder, Encoding, Featurizer, SparseBatch, SparseRows
from duibi.text import Ragged, Vocabulary


class Tfidf(Featurizer):
    """One block of features for jieba words and one for n-grams, each scaled to unit length.

    `min_count` and `max_features` apply to each block. `weighting` is "counts", "tfidf" or
    "log_tfidf", which takes 1 + log(count) for the count.
    """

    def __init__(
        self,
        words: bool,
        ngrams: Annotated[int, Field(ge=0, le=8)],
        weighting: Literal["counts", "tfidf", "log_tfidf"],
        min_count: PositiveInt,
        max_features: PositiveInt | None,
    ) -> None:
        self.weighting, self.min_count, self.max_features = weighting, min_count, max_features
        self.splitters: list[Callable[[str], list[str]]] = [text.words] if words else []
        if ngrams:
            self.splitters.append(partial(text.character_ngrams, longest=ngrams))
        if not self.splitters:
            raise UserError("model.featurizer has no features. Set words=true, or ngrams above 0.")
        self.vocabularies: list[Vocabulary] = []
        self.idfs: list[np.ndarray] = []

    @property
    def size(self) -> int:
        return sum(len(idf) for idf in self.idfs)

    def fit(self, examples: Sequence[Example]) -> SparseRows:
        blocks = []
        self.vocabularies, self.idfs = [], []
        for split in self.splitters:
            tokens = (split(example.text) for example in examples)
            vocabulary, rows = Vocabulary.fit(tokens, self.min_count, self.max_features)
            blocks.append(counts := _count(rows, vocabulary))
            documents = np.bincount(counts.indices, minlength=counts.shape[1])
            self.vocabularies.append(vocabulary)
            self.idfs.append(np.log((1 + len(examples)) / (1 + documents)) + 1)
        return self._weigh(blocks)

    def __call__(self, examples: Sequence[Example]) -> SparseRows:
        return self._weigh(
            [
                _count(vocabulary.encode(split(e.text) for e in examples), vocabulary)
                for split, vocabulary in zip(self.splitters, self.vocabularies, strict=True)
            ]
        )

    def _weigh(self, blocks: list[sparse.csr_array]) -> SparseRows:
        for block, idf in zip(blocks, self.idfs, strict=True):
            if self.weighting == "log_tfidf":
                block.data = 1 + np.log(block.data)
            if self.weighting != "counts":
                block.data *= idf[block.indices]
                norms = np.sqrt(block.power(2).sum(axis=1))
                block.data /= np.repeat(norms, np.diff(block.indptr))
        return SparseRows(sparse.hstack(blocks, format="csr"))

    def state(self) -> dict[str, Any]:
        return {
            "tokens": [vocabulary.tokens for vocabulary in self.vocabularies],
            "idfs": [idf.tolist() for idf in self.idfs],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.vocabularies = [Vocabulary(tokens) for tokens in state["tokens"]]
        self.idfs = [np.array(idf) for idf in state["idfs"]]


def _count(rows: Ragged, vocabulary: Vocabulary) -> sparse.csr_array:
    shape = len(rows.starts) - 1, len(vocabulary)
    counts = sparse.csr_array((np.ones(len(rows.ids)), rows.ids, rows.starts), shape)
    counts.sum_duplicates()
    return counts[:, text.UNKNOWN + 1 :]


class Sparse(Encoder):
    """Hands the features to the head as they are, which makes the head a logistic regression."""

    precisions = ("fp64",)
    uses_gpu = False

    def __init__(self, size: int) -> None:
        super().__init__()
        self.width = size

    def forward(self, batch: SparseBatch) -> Encoding:
        return Encoding(tokens=None, pooled=batch)
