"""From a study's grids to overrides."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from duibi.config.overrides import spell
from duibi.errors import UserError
from duibi.schema.settings import split_override

type Grid = dict[str, Any]  # a list among its values is an axis
type Overrides = dict[str, str]  # each as it is typed, by its key

PRETRAINED = "model.pretrained"
_OF_THE_FILES = re.compile(r"data(\.(train|dev|test|sheet|text|text_pair|label|target|documents))?")


def by_key(overrides: Sequence[str]) -> Overrides:
    return {split_override(override)[0]: override for override in overrides}


def axes_of(grid: Grid, given: Overrides, barred: Collection[str] = ("seed",)) -> Overrides:
    if grid.keys() & barred:
        raise UserError("The study has seed in a grid. List the seeds under seeds: instead.")
    if grid.keys() & {"data.folds", "data.fold"}:
        raise UserError("All the runs of a study have the same folds. Give them as folds: K.")
    # The user's rows must not meet the study's own dev or test split, nor its columns.
    if names_data(given):
        grid = {key: value for key, value in grid.items() if not _OF_THE_FILES.fullmatch(key)}
    return {key.lstrip("+"): as_override(key, value) for key, value in grid.items()}


def names_data(keys: Collection[str]) -> bool:
    return "data" in keys or "data.train" in keys


def as_override(key: str, value: Any) -> str:
    values = value if isinstance(value, list) else [value]
    return f"{key}={','.join(map(spell, values))}"
