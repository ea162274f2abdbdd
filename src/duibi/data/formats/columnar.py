"""Parquet files and Hugging Face datasets, which are both Arrow tables."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow
from pyarrow import compute, parquet

from duibi.data import limits
from duibi.data.columns import Expected
from duibi.data.formats.exports import CHATS
from duibi.data.formats.objects import object_table
from duibi.data.formats.source import InputFile
from duibi.data.formats.table import RawRow, Table
from duibi.errors import UserError, first_line

type Batches = Callable[[], Iterable[Any]]  # each call starts again from the top

_ROWS_AT_ONCE = 8192


def parquet_table(source: InputFile, expected: Expected) -> Table:
    def batches() -> Iterator[Any]:
        with source.binary() as file:
            try:
                stored = parquet.ParquetFile(file)
                if expected.split != "new":
                    groups = map(stored.metadata.row_group, range(stored.num_row_groups))
                    limits.check_size(sum(group.total_byte_size for group in groups))
                yield stored.schema_arrow
                yield from stored.iter_batches(_ROWS_AT_ONCE)
            except (pyarrow.ArrowException, OSError) as error:
                raise UserError(f"is a damaged Parquet file ({error}). Copy it again.") from error

    schema = next(batches())
    # Parquet from the Hub holds its labels as numbers, and their names beside them.
    about = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = about.get("info", {}).get("features", {})
    return _table(schema.names, lambda: islice(batches(), 1, None), features, expected)


def dataset_table(name: str, is_named: bool, expected: Expected) -> Table:
    """A Hugging Face dataset: `load_dataset`'s `NAME[:CONFIG]`, or a `save_to_disk` folder."""
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "false")
    try:
        import datasets
    except ImportError as error:
        raise UserError("needs the extra [datasets]: install duibi again with that.") from error
    try:
        load = datasets.load_dataset if is_named else datasets.load_from_disk
        found = load(*name.split(":") if is_named else [name])
    except Exception as error:  # it lets its HTTP and file libraries' own errors through
        reason = first_line(error)
        raise UserError(
            f"could not be loaded as a Hugging Face dataset ({reason}). "
            "Check the name, or set HF_ENDPOINT to a mirror."
        ) from error
    rows = found[expected.pick_sheet(list(found))] if isinstance(found, dict) else found
    batches = partial(rows.with_format("arrow").iter, _ROWS_AT_ONCE)
    return _table(rows.column_names, batches, rows.features.to_dict(), expected)


def _table(names: list[str], batches: Batches, features: Any, expected: Expected) -> Table:
    classes = [_class_names(features.get(name)) for name in names]

    def rows() -> Iterator[tuple[int, Any]]:
        columns = (map(_values, batch.columns, classes, strict=True) for batch in batches())
        return enumerate(chain.from_iterable(zip(*each, strict=True) for each in columns), 1)

    if set(CHATS).isdisjoint(names):
        return Table((RawRow.of(n, list(row), expected) for n, row in rows()), names)
    named = partial(zip, names, strict=True)
    return object_table(lambda: ((n, dict(named(row))) for n, row in rows()), expected)


def _values(column: Any, class_names: Sequence[str]) -> list[Any]:
    if pyarrow.types.is_nested(column.type) and "binary" in str(column.type):
        return [None] * len(column)  # pictures and sound
    # Through text, since Python has neither float32's short spelling nor room for every timestamp.
    if pyarrow.types.is_float32(column.type):
        column = column.cast("string").cast("double")
    elif pyarrow.types.is_timestamp(column.type):
        column = compute.replace_substring_regex(column.cast("string"), r"\.0+$", "")
    values = column.to_pylist()
    return [_named(value, class_names) for value in values] if class_names else values


def _class_names(feature: Any) -> list[str]:
    if not isinstance(feature, dict):
        return []
    return feature.get("names") or _class_names(feature.get("feature"))


def _named(value: Any, names: Sequence[str]) -> Any:
    """The name of a class number, or a list of those. -1 marks a row without a label."""
    if isinstance(value, list):
        return [_named(each, names) for each in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else None
