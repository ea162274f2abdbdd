"""What is wrong with settings or rows that could be read, and yet not be trained on."""

from collections.abc import Iterable

from duibi.data.dataset import Dataset
from duibi.data.settings import SPLITS, DataSettings
from duibi.data.split_files import given_splits
from duibi.data.task_specs import SETTING_OWNERS
from duibi.errors import UserError
from duibi.wording import listed


def check_settings(settings: DataSettings) -> None:
    for key, owner in SETTING_OWNERS.items():
        if getattr(settings, key) not in (None, False) and settings.spec is not owner:
            raise UserError(f"data.{key} is for task={owner.name}. Add that, or remove it.")
    if settings.shots is not None and not settings.spec.has_classes:
        raise UserError("data.shots counts rows by their class, so give data.limit for this task.")
    if settings.folds or settings.fold is not None:
        _check_fold_settings(settings)


def _check_fold_settings(settings: DataSettings) -> None:
    if not (count := settings.folds):
        raise UserError(f"data.fold={settings.fold} needs their number too, as in data.folds=5.")
    if (settings.fold or 0) >= count:
        raise UserError(f"data.fold counts from 0, so of {count} folds the last is {count - 1}.")
    if "test" in given_splits(settings):
        raise UserError(
            f"data.folds cuts its own test rows, and {settings.origin('test')} gives them. "
            "Give data.folds=null, or all the rows as data.train."
        )
    if settings.split_by == "time":
        raise UserError(
            "data.folds would train on rows later than its test rows, which a split by time "
            "forbids. Give data.folds=null, or data.split=random."
        )


def check_folds(dealt: Iterable[int | None], settings: DataSettings) -> None:
    if (filled := len(set(dealt) - {None})) < (settings.folds or 0):
        units = "groups" if settings.split_by == "group" else "texts"
        fewer = filled if filled > 1 else "null"
        raise UserError(
            f"{settings.origin('train')} has too few different {units} outside dev for "
            f"{settings.folds} folds. Add {units}, or give data.folds={fewer}."
        )


def check_splits(dataset: Dataset, settings: DataSettings) -> None:
    needed = ("dev", "test") if settings.shots == 0 else SPLITS
    if empty := [split for split in needed if not dataset.splits[split]]:
        units = "texts" if settings.split_by == "random" else f"{settings.split_by}s"
        if units == "texts":
            units += f" (in column {dataset.readings['train'].columns.text})"
        if len(dataset.readings) > 1:
            units += " that the other files lack"
        raise UserError(
            f"{settings.origin('train')} has too few different {units} to cut a {empty[0]} "
            f"split from. Add rows, or give data.{empty[0]}=FILE."
        )
    if len(dataset.labels) < 2 and settings.spec.has_classes:
        raise UserError(
            f"Only the class {listed(map(repr, dataset.labels))} is left among the training rows. "
            "Raise data.limit, or add different texts of the other classes."
        )
