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

    def cleaned(self, text: str, origins: Origins | None = None) -> str:
        return self.clean(text, origins)

    def _lead(self) -> None:
        self.inner.locates, self.inner.writes = self.locates, self.writes

    def _follow(self) -> None:
        inner = self.inner
        self.shortest, self.longest, self.paired = inner.shortest, inner.longest, inner.paired

    def _through(
        self, featurize: Callable[[Sequence[Example]], Features], examples: Sequence[Example]
    ) -> Features:
        self._lead()
        if not self.locates:
            return featurize(list(map(self._cleaned, examples)))
        origins = [Origins(example.texts[-1]) for example in examples]
        features = featurize([self._cleaned(*each) for each in zip(examples, origins, strict=True)])
        if not isinstance(features, TokenRows) or features.offsets is None:
            return features
        offsets = np.split(features.offsets, features.rows.starts[1:-1])
        moved = [origin.of(own) for origin, own in zip(origins, offsets, strict=True)]
        return replace(features, offsets=np.concatenate(moved))

    def _cleaned(self, example: Example, origins: Origins | None = None) -> Example:
        """`origins` follows its last text."""
        if example.outputs == ():  # a text to write, which must be spelt as it is
            return example
        last = self.clean(example.texts[-1], origins)
        if example.text_pair is None:
            return replace(example, text=last)
        return replace(example, text=self.clean(example.text), text_pair=last)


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
