"""The three splits, and what hashes and audits ask of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice

import numpy as np

from duibi.data.example import Annotations, Example, digest_examples, fingerprints
from duibi.data.folds import Folds
from duibi.data.reading import Reading
from duibi.digests import digest_data


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: Mapping[str, Sequence[Example]]
    readings: Mapping[str, Reading]
    cut: str  # how the splits came about, in words
    annotations: Annotations | None = None
    documents: Sequence[str] = ()  # to look for answers in
    unlabelled: Sequence[Example] = ()
    folds: Folds | None = None

    @cached_property
    def digests(self) -> dict[str, str]:
        return {split: digest_examples(rows) for split, rows in self.splits.items()}

    @cached_property
    def documents_digest(self) -> str | None:
        return digest_data(self.documents) if self.documents else None

    @cached_property
    def unlabelled_digest(self) -> str | None:
        return digest_examples(self.unlabelled) if self.unlabelled else None

    @cached_property
    def labels(self) -> list[str]:
        rows = self.splits["train"] or self.readings["train"].examples
        return sorted({label for example in rows for label in example.labels})

    @cached_property
    def to_fit(self) -> Sequence[Example]:
        """The training rows and the unlabelled ones; without any, stand-ins with each label."""
        if rows := self.splits["train"]:
            return [*rows, *self.unlabelled] if self.unlabelled else rows
        dev, labels = self.splits["dev"], self.labels
        pairs = islice(zip(cycle(dev), cycle(labels)), max(len(dev), len(labels)))
        return [replace(example, label=label) for example, label in pairs]

    @cached_property
    def leaked(self) -> dict[str, list[bool]]:
        """For each dev and test row, whether training holds the same text."""
        seen = set(self.keys["train"])
        return {split: [key in seen for key in self.keys[split]] for split in ("dev", "test")}

    @property
    def rows(self) -> dict[str, int]:
        return {split: len(rows) for split, rows in self.splits.items()}

    @property
    def is_multi_label(self) -> bool:
        return self.readings["train"].form.is_multi

    @property
    def labelled(self) -> list[str]:
        """The splits that can be scored."""
        return [
            split
            for split, rows in self.splits.items()
            if not rows or rows[0].annotation is not None
        ]

    @cached_property
    def keys(self) -> dict[str, list[str]]:
        """Equal for rows that repeat each other."""
        return {s: [e.key for e in rows] for s, rows in self.splits.items()}

    @cached_property
    def trained_on(self) -> np.ndarray:
        return np.unique(fingerprints([*self.keys["train"], *(e.key for e in self.unlabelled)]))

    def sample(self) -> Dataset:
        """As much of it as fits in memory."""
        return self
