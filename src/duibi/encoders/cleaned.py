from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from duibi.data import Example
from duibi.layers import Alphabet, Features, Featurizer, TokenRows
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

    def learn(self, examples: Sequence[Example]) -> None:
        self._lead()
        self.inner.learn(_Lazily(examples, self._cleaned))
        self._follow()

    def alphabet(self) -> Alphabet:
        return self.inner.alphabet()

    def __call__(self, examples: Sequence[Example]) -> Features:
        return self._through(self.inner, examples)

    def state(self) -> dict[str, Any]:
        return self.inner.state()

    def restore(self, state: dict[str, Any]) -> None:
        self._lead()
        self.inner.restore(state)
        self._follow()

    def _lead(self) -> None:
        self.inner.locates, self.inner.writes = self.locates, self.writes

    def _follow(self) -> None:
        inner = self.inner
        self.shortest, self.longest, self.paired = inner.shortest, inner.longest, inner.paired

    def _through(
        self, featurize: Callable[[Sequence[Example]], Features], examples: Sequence[Example]
    ) -> Features:
        self._lead()
        features = featurize(list(map(self._cleaned, examples)))
        if not isinstance(features, TokenRows) or features.offsets is None:
            return features
        offsets = np.split(features.offsets, features.rows.starts[1:-1])
        for number, example in enumerate(examples):
            self.clean(example.texts[-1], origins := Origins(example.texts[-1]))
            offsets[number] = origins.of(offsets[number])
        return replace(features, offsets=np.concatenate(offsets))

    def _cleaned(self, example: Example) -> Example:
        if example.outputs == ():  # a text to write, which must be spelt as it is
            return example
        pair = example.text_pair and self.clean(example.text_pair)
        return replace(example, text=self.clean(example.text), text_pair=pair)


@dataclass(frozen=True)
class _Lazily(Sequence[Example]):
    """A corpus may be too large to hold."""

    examples: Sequence[Example]
    change: Callable[[Example], Example]

    def __len__(self) -> int:
        return len(self.examples)

    def __iter__(self) -> Iterator[Example]:
        return map(self.change, self.examples)

    def __getitem__(self, index: Any) -> Any:
        return self.change(self.examples[index])
