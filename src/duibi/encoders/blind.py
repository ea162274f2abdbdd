from collections.abc import Sequence
from typing import Any

from scipy import sparse

from duibi.data import Example
from duibi.layers import Featurizer, SparseRows


class Blind(Featurizer):
    """No features at all: with it a task answers by its cheap baseline, which reads the text."""

    is_blind = True

    @property
    def size(self) -> int:
        return 0

    def fit(self, examples: Sequence[Example]) -> SparseRows:
        self.paired = examples[0].text_pair is not None
        return self(examples)

    def __call__(self, examples: Sequence[Example]) -> SparseRows:
        return SparseRows(sparse.csr_array((len(examples), 0)))

    def state(self) -> dict[str, Any]:
        return {"paired": self.paired}

    def restore(self, state: dict[str, Any]) -> None:
        self.paired = state["paired"]
