from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from duibi.data import Example
from duibi.layers import Features, Featurizer, TokenRows
from duibi.text import Cleaner, Origins


class Cleaned(Featurizer):
    """Another featurizer, which sees each text cleaned: in training and in prediction alike."""

    def __init__(self, inner: Featurizer, clean: Cleaner) -> None:
        self.inner, self.clean = inner, clean
        self.can_locate, self.is_blind = inner.can_locate, inner.is_blind

    @property
    def size(self) -> int:
        return self.inner.size

    def fit(self, examples: Sequence[Example]) -> Features:
        features = self._through(self.inner.fit, examples)
        self._follow()
        return features

    def __call__(self, examples: Sequence[Example]) -> Features:
        return self._through(self.inner, examples)

    def state(self) -> dict[str, Any]:
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.inner.restore(state)
        self._follow()

    def _follow(self) -> None:
        inner = self.inner
        self.shortest, self.longest, self.paired = inner.shortest, inner.longest, inner.paired

    def _through(
        self, featurize: Callable[[Sequence[Example]], Features], examples: Sequence[Example]
    ) -> Features:
        self.inner.locates = self.locates
        features = featurize(self._cleaned(examples))
        if not isinstance(features, TokenRows) or features.offsets is None:
            return features
        offsets = np.split(features.offsets, features.rows.starts[1:-1])
        for number, example in enumerate(examples):
            self.clean(example.texts[-1], origins := Origins(example.texts[-1]))
            offsets[number] = origins.of(offsets[number])
        return replace(features, offsets=np.concatenate(offsets))

    def _cleaned(self, examples: Sequence[Example]) -> list[Example]:
        return [
            replace(e, text=self.clean(e.text), text_pair=e.text_pair and self.clean(e.text_pair))
            for e in examples
        ]
