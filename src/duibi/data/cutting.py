"""Where each row of the given files goes, before any cap. It is the same for every fold."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from duibi.data.clusters import join_copies
from duibi.data.example import Example, digest_examples
from duibi.data.folds import Folds, deal_folds
from duibi.data.near_copies import NearCopies
from duibi.data.settings import SPLITS, DataSettings
from duibi.data.splits import is_starved, place_rows, strata_of, subset
from duibi.digests import digest_data


class _Units(NamedTuple):
    names: list[str]  # equal for training rows that must stay together
    barred: set[str]  # those that stay in train, since another given file has their text


@dataclass(frozen=True)
class Cut:
    given: Mapping[str, list[Example]]
    by: str
    seed: int
    near_copies: bool = False  # whether they stay together, as repeats always do
    _folds: dict[int, list[int | None]] = field(default_factory=dict, init=False)
    _digests: dict[Hashable, tuple[str, str]] = field(default_factory=dict, init=False)

    def splits(self, count: int | None = None, index: int = 0) -> dict[str, list[Example]]:
        """The rows of each split. With a `count` of folds, test is the fold at `index`."""
        places, _ = self._dealt
        if count:
            places = [
                "dev" if place == "dev" else "test" if fold == index else "train"
                for place, fold in zip(places, self.folds(count), strict=True)
            ]
        cut: dict[str, list[Example]] = {split: [] for split in SPLITS}
        for place, example in zip(places, self.given["train"], strict=True):
            cut[place].append(example)
        return cut | {split: rows for split, rows in self.given.items() if split != "train"}

    def folds(self, count: int) -> list[int | None]:
        """The fold of each row of the training file; None for one that is in no fold."""
        if count not in self._folds:
            places, (units, barred) = self._dealt
            rest = [row for row, place in enumerate(places) if place != "dev"]
            strata = strata_of([self.given["train"][row] for row in rest])
            dealt = deal_folds([units[row] for row in rest], strata, count, self.seed, barred)
            fold_of = dict(zip(rest, dealt, strict=True))
            self._folds[count] = [fold_of.get(row) for row in range(len(units))]
        return self._folds[count]

    def describe_folds(self, settings: DataSettings, count: int, unlabelled: str | None) -> Folds:
        caps = count, settings.limit, settings.shots, settings.eval_limit
        if caps not in self._digests:
            self._digests[caps] = self._digest_folds(*caps)
        return Folds(count, settings.fold or 0, *self._digests[caps], unlabelled)

    def _digest_folds(
        self, count: int, limit: int | None, shots: int | None, eval_limit: int | None
    ) -> tuple[str, str]:
        """Two digests: of the rows that the folds are scored on, and of those they train on."""
        splits = [self.splits(count, index) for index in range(count)]
        scored = [splits[0]["dev"], *(each["test"] for each in splits)]
        capped = [digest_examples(subset(rows, self.seed, eval_limit)) for rows in scored]
        if limit and limit >= max(len(each["train"]) for each in splits):
            limit = None
        source = digest_examples(self.given["train"]), self.folds(count)
        return digest_data(capped), digest_data([source, self.seed, limit, shots])

    @cached_property
    def copies(self) -> NearCopies:
        return NearCopies(self.given.values(), self._keys.values())

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        return {split: [example.key for example in rows] for split, rows in self.given.items()}

    @cached_property
    def _dealt(self) -> tuple[list[str], _Units]:
        """Each training row's split, and the units that they were dealt in."""
        rows, plain = self.given["train"], self._units(with_copies=False)
        if not (missing := [split for split in ("test", "dev") if split not in self.given]):
            return ["train"] * len(rows), plain
        if (
            self.near_copies
            and self.by != "time"
            and (units := self._units(with_copies=True)) != plain
        ):
            places = place_rows(rows, missing, self.seed, self.by, *units)
            if is_starved(places, missing):  # no class alone has room for such clusters
                places = place_rows(rows, missing, self.seed, "group", *units)
            if {*places} >= {*missing}:
                return places, units
        return place_rows(rows, missing, self.seed, self.by, *plain), plain

    def _units(self, with_copies: bool) -> _Units:
        rows, keys = self.given["train"], self._keys["train"]
        names = [
            f"group {e.group}" if e.group and self.by == "group" else key
            for e, key in zip(rows, keys, strict=True)
        ]
        elsewhere = {key for split in self._keys if split != "train" for key in self._keys[split]}
        if with_copies:
            names = join_copies(names, keys, strata_of(rows), self.copies.links)
            elsewhere |= self.copies.among(keys, elsewhere).keys() if elsewhere else set()
        if self.by == "group":  # one text in common must not take a whole group out of the cut
            return _Units(names, set())
        return _Units(
            names, {name for name, key in zip(names, keys, strict=True) if key in elsewhere}
        )
