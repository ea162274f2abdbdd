from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from duibi.data import Example
from duibi.layers import Features, Featurizer


class Cleaned(Featurizer):
    """Another featurizer, which sees each text cleaned: in training and in prediction alike."""

    def __init__(self, inner: Featurizer, clean: Callable[[str], str]) -> None:
        self.inner, self.clean = inner, clean

    @property
    def size(self) -> int:
        return self.inner.size

    def fit(self, examples: Sequence[Example]) -> Features:
        features = self.inner.fit(self._cleaned(examples))
        self._follow()
        return features

    def __call__(self, examples: Sequence[Example]) -> Features:
        return self.inner(self._cleaned(examples))

    def state(self) -> dict[str, Any]:
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)
        self._follow()

    def _follow(self) -> None:
        inner = self.inner
        self.shortest, self.longest, self.paired = inner.shortest, inner.longest, inner.paired

    def _cleaned(self, examples: Sequence[Example]) -> list[Example]:
        return [
            replace(e, text=self.clean(e.text), text_pair=e.text_pair and self.clean(e.text_pair))
            for e in examples
        ]
