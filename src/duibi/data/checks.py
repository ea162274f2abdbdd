"""What is wrong with settings or rows that could be read, and yet not be trained on."""

import re
from collections.abc import Iterable, Mapping

from duibi.data import limits
from duibi.data.columns import Columns
from duibi.data.dataset import Dataset
from duibi.data.example import Example
from duibi.data.names import is_id_name
from duibi.data.reading import Reading
from duibi.data.settings import SPLITS, DataSettings
from duibi.data.split_files import given_splits
from duibi.errors import UserError, blaming
from duibi.wording import listed

_MOST_CLASSES_UNCHECKED = 50
_DECIMAL = re.compile(r"\d+\.\d*[1-9]")


def check_settings(settings: DataSettings) -> None:
    tasks = {
        "documents": ("answers", "qa"),
        "options": ("options", "choose"),
        "target": ("outputs", "generate"),
        "segmented": ("spans", "tag"),
    }
    for key, (annotations, task) in tasks.items():
        if getattr(settings, key) not in (None, False) and settings.annotations != annotations:
            raise UserError(f"data.{key} is for task={task}. Add that, or remove it.")
    if settings.shots is not None and settings.annotations:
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


def check_rows(given: Mapping[str, list[Example]], train: Reading, settings: DataSettings) -> None:
    with blaming(settings.origin("train")):
        if settings.annotations == "values":
            _check_values(given["train"], train.columns)
        elif settings.annotations:
            _check_annotations(given["train"], train.labels)
        else:
            _check_classes(given, train.columns)


def check_splits(dataset: Dataset, settings: DataSettings) -> None:
    needed = SPLITS[settings.shots == 0 :]
    if empty := [split for split in needed if not dataset.splits[split]]:
        units = "texts" if settings.split_by == "random" else f"{settings.split_by}s"
        units += f" (in column {dataset.readings['train'].columns.text})" * (units == "texts")
        units += " that the other files lack" * (len(dataset.readings) > 1)
        raise UserError(
            f"{settings.origin('train')} has too few different {units} to cut a {empty[0]} "
            f"split from. Add rows, or give data.{empty[0]}=FILE."
        )
    if len(dataset.labels) < 2 and not settings.annotations:
        raise UserError(
            f"Only the class {listed(map(repr, dataset.labels))} is left among the training rows. "
            "Raise data.limit, or add different texts of the other classes."
        )


def _check_annotations(rows: list[Example], labels: set[str]) -> None:
    if not any(example.annotation for example in rows):
        raise UserError("has no entity or answer in any row. Check data.label.")
    if len(labels) > limits.ENTITY_TYPES:
        raise UserError(
            f"has {len(labels):,} types of entity, such as {listed(sorted(labels))}, and the limit "
            f"is {limits.ENTITY_TYPES}. Merge the rare ones."
        )


def _check_values(rows: list[Example], columns: Columns) -> None:
    if len({example.value for example in rows}) < 2:
        raise UserError(
            f"has {rows[0].summary} on every row of column {columns.label}. "
            "Choose another with data.label."
        )


def _check_classes(given: Mapping[str, list[Example]], columns: Columns) -> None:
    labels, rows = {label for e in given["train"] for label in e.labels}, len(given["train"])
    if len(labels) < 2:
        raise UserError(
            f"has one class only: {listed(map(repr, labels))} (column {columns.label}). "
            "Add rows of another class, or choose another column with data.label."
        )
    # With one row for each class and the other splits given, few-shot data looks like IDs too.
    is_few_shot = len(labels) <= _MOST_CLASSES_UNCHECKED and (
        len(given) == len(SPLITS) or rows < 10
    )
    is_suspect = is_id_name(str(columns.label)) or any(_DECIMAL.fullmatch(x) for x in labels)
    most = rows / 3 if is_suspect and not is_few_shot else 0.8 * rows
    if len(labels) > max(most, _MOST_CLASSES_UNCHECKED if len(labels) < rows or is_few_shot else 0):
        raise UserError(
            f"has {len(labels):,} different labels in {rows:,} rows, so column "
            f"{columns.label} looks like an ID, amount or text. Choose another with data.label, "
            "or to predict an amount give task=regress, and to write a text task=generate."
        )
    if len(labels) > limits.CLASSES:
        raise UserError(
            f"has {len(labels):,} classes in column {columns.label}, and the limit is "
            f"{limits.CLASSES:,}. If they are IDs, choose another column with data.label."
        )
