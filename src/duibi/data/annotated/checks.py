"""Whether a file's annotations can be trained on. Each check is given the rows of every split."""

import re
from collections.abc import Mapping

from duibi.data import limits
from duibi.data.columns import Columns
from duibi.data.example import Example
from duibi.data.names import is_id_name
from duibi.errors import UserError
from duibi.wording import listed

type Splits = Mapping[str, list[Example]]

_MOST_CLASSES_UNCHECKED = 50
_DECIMAL = re.compile(r"\d+\.\d*[1-9]")


def check_annotated(given: Splits, columns: Columns) -> None:
    labels = {label for example in given["train"] for label in example.labels}
    if not any(example.annotation for example in given["train"]):
        raise UserError("has no entity or answer in any row. Check data.label.")
    if len(labels) > limits.ENTITY_TYPES:
        raise UserError(
            f"has {len(labels):,} types of entity, such as {listed(sorted(labels))}, and the limit "
            f"is {limits.ENTITY_TYPES}. Merge the rare ones."
        )


def check_values(given: Splits, columns: Columns) -> None:
    if len({example.value for example in given["train"]}) < 2:
        raise UserError(
            f"has {given['train'][0].summary} on every row of column {columns.label}. "
            "Choose another with data.label."
        )


def check_classes(given: Splits, columns: Columns) -> None:
    labels, rows = {label for e in given["train"] for label in e.labels}, len(given["train"])
    if len(labels) < 2:
        raise UserError(
            f"has one class only: {listed(map(repr, labels))} (column {columns.label}). "
            "Add rows of another class, or choose another column with data.label."
        )
    # With one row for each class and the other splits given, few-shot data looks like IDs too.
    is_few_shot = len(labels) <= _MOST_CLASSES_UNCHECKED and (
        {"dev", "test"} <= given.keys() or rows < 10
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
