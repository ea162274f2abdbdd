"""The three splits, and what hashes and audits ask of them."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Literal

import numpy as np

from duibi.data.clusters import join_copies
from duibi.data.example import Example, digest_examples, fingerprints
from duibi.data.folds import Folds
from duibi.data.near_copies import NearCopies
from duibi.data.reading import Reading
from duibi.data.splits import strata_of
from duibi.data.task_specs import SPECS, Annotations, TaskSpec
from duibi.digests import digest_data

type Leak = Literal["repeat", "near", "dev", "group"]
LEAKS: dict[Leak, str] = {  # each ends the phrase "so many test rows"
    "repeat": "in train",
    "near": "with a near copy in train",
    "dev": "in dev",
    "group": "of a group in train",
}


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
    copies: NearCopies | None = None  # among all the given rows; by default among these

    @property
    def spec(self) -> TaskSpec:
        return SPECS[self.annotations]

    @cached_property
    def digests(self) -> dict[str, str]:
        return {split: digest_examples(rows) for split, rows in self.splits.items()}

    @property
    def version(self) -> str | None:
        """A digest of the files' rows, however they are sorted, cut or capped."""
        if self.spec.reads_corpus:  # which is streamed, and too large to read again
            return None
        return digest_data({split: each.fingerprint for split, each in self.readings.items()})

    @cached_property
    def documents_digest(self) -> str | None:
        return digest_data(self.documents) if self.documents else None

    @cached_property
    def unlabelled_digest(self) -> str | None:
        return digest_examples(self.unlabelled) if self.unlabelled else None

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for example in self.train for label in example.labels})

    @cached_property
    def train(self) -> Sequence[Example]:
        """The training rows, which are never empty here.

        With `data.shots=0` the split has none. Dev's texts then stand in, with the file's labels
        in turn, so that a model can be built and measured. It takes no step on them.
        """
        if rows := self.splits["train"]:
            return rows
        dev, labels = self.splits["dev"], sorted(self.readings["train"].labels)
        pairs = islice(zip(cycle(dev), cycle(labels)), max(len(dev), len(labels)))
        return [replace(example, label=label) for example, label in pairs]

    @cached_property
    def to_fit(self) -> Sequence[Example]:
        """The training rows, and then the unlabelled ones."""
        return [*self.train, *self.unlabelled] if self.unlabelled else self.train

    @cached_property
    def near(self) -> dict[str, str]:
        """By repeat key: the dev and test texts that train lacks, and their near copy in train."""
        trained = set(self.keys["train"])
        return self._copies.among({*self.keys["dev"], *self.keys["test"]} - trained, trained)

    @cached_property
    def leaks(self) -> dict[str, list[Leak | None]]:
        """For each dev and test row, the first reason that it is no fair test, if there is one."""
        tuned_on = set(self.keys["dev"])
        near_dev = self._copies.among(set(self.keys["test"]) - tuned_on, tuned_on)
        trained, leaks = set(self.keys["train"]), dict[str, list[Leak | None]]()
        for split, in_dev in (("dev", set()), ("test", tuned_on | near_dev.keys())):
            # A cut at random or by time shares groups on purpose.
            groups = {e.group for e in self.splits["train"] if e.group and split in self.readings}
            causes: dict[Leak, Container[str]] = {
                "repeat": trained,
                "near": self.near,
                "dev": in_dev,
            }
            leaks[split] = [
                next(
                    (c for c in causes if key in causes[c]), "group" if e.group in groups else None
                )
                for e, key in zip(self.splits[split], self.keys[split], strict=True)
            ]
        return leaks

    @cached_property
    def leaked(self) -> dict[str, list[bool]]:
        """For each dev and test row, whether it counts as seen."""
        return {split: [leak is not None for leak in each] for split, each in self.leaks.items()}

    @property
    def seen(self) -> dict[Leak, int]:
        """The test rows that count as seen, by cause."""
        counts = Counter(self.leaks["test"])
        return {cause: counts[cause] for cause in LEAKS if counts[cause]}

    @cached_property
    def test_groups(self) -> list[str | None]:
        """Each test row's group. Near copies are no more evidence than one, so they get one too."""
        rows, keys = self.splits["test"], self.keys["test"]
        names = join_copies(keys, keys, strata_of(rows), self._copies.links)
        joined = {name for name, key in zip(names, keys, strict=True) if name != key}
        return [
            row.group or (f"copies {digest_data(name)[:12]}" if name in joined else None)
            for row, name in zip(rows, names, strict=True)
        ]

    @cached_property
    def _copies(self) -> NearCopies:
        return self.copies or NearCopies(self.splits.values(), self.keys.values())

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
        """Each row's repeat key, by split: equal for rows that repeat each other."""
        return {s: [e.key for e in rows] for s, rows in self.splits.items()}

    @cached_property
    def trained_on(self) -> np.ndarray:
        return np.unique(fingerprints([*self.keys["train"], *(e.key for e in self.unlabelled)]))

    def sample(self) -> Dataset:
        """A dataset with as many of its rows as fit in memory."""
        return self
