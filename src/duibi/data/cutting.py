"""Where each row of the given files goes, before any cap. It is the same for every fold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from duibi.data.example import Example, digest_examples
from duibi.data.folds import Folds, deal_folds
from duibi.data.settings import SPLITS, DataSettings
from duibi.data.splits import place_rows, strata_of, subset, units_of
from duibi.digests import digest_data


@dataclass(frozen=True)
class Cut:
    given: Mapping[str, list[Example]]
    by: str
    seed: int

    def splits(self, count: int | None = None, index: int = 0) -> dict[str, list[Example]]:
        """With a `count` of folds, test is the one at `index`."""
        places = self._places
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
            units, barred = self._units
            rest = [row for row, place in enumerate(self._places) if place != "dev"]
            strata = strata_of([self.given["train"][row] for row in rest])
            dealt = deal_folds([units[row] for row in rest], strata, count, self.seed, barred)
            fold_of = dict(zip(rest, dealt, strict=True))
            self._folds[count] = [fold_of.get(row) for row in range(len(units))]
        return self._folds[count]

    def describe_folds(self, settings: DataSettings, count: int, unlabelled: str | None) -> Folds:
        splits = [self.splits(count, index) for index in range(count)]
        scored = [splits[0]["dev"], *(each["test"] for each in splits)]
        capped = [digest_examples(subset(rows, self.seed, settings.eval_limit)) for rows in scored]
        most = max(len(each["train"]) for each in splits)
        limit = settings.limit if settings.limit and settings.limit < most else None
        source = digest_examples(self.given["train"]), self.folds(count)
        trained_on = digest_data([source, self.seed, limit, settings.shots])
        return Folds(count, settings.fold or 0, digest_data(capped), trained_on, unlabelled)

    @cached_property
    def _folds(self) -> dict[int, list[int | None]]:
        return {}

    @cached_property
    def _units(self) -> tuple[list[str], set[str]]:
        """Each training row's unit, and the units that reach into another given file."""
        others = (rows for split, rows in self.given.items() if split != "train")
        barred = {unit for rows in others for unit in units_of(rows, self.by)}
        return units_of(self.given["train"], self.by), barred

    @cached_property
    def _places(self) -> list[str]:
        rows = self.given["train"]
        if not (missing := [split for split in ("test", "dev") if split not in self.given]):
            return ["train"] * len(rows)
        return place_rows(rows, missing, self.seed, self.by, *self._units)
