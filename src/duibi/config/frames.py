"""DataFrames as data. They go through files, so that one reader serves both."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from duibi.config.keywords import keyword_overrides
from duibi.config.overrides import quote_text
from duibi.data import Columns, DataSettings, Example
from duibi.data.formats.table import as_cell
from duibi.data.inputs import open_sheet
from duibi.data.reading import read_examples
from duibi.data.settings import FRAME, SPLITS
from duibi.errors import UserError, blaming
from duibi.files import shared_scratch
from duibi.wording import shorten

_DATA_TAKES = (
    "data takes a DataFrame, or a dict of train, dev and test ones; or a dataset's name, "
    "a Path, or a dict of data's settings."
)


@contextmanager
def as_overrides(
    overrides: Sequence[str],
    data: Any,
    settings: Mapping[str, Any] | None = None,
    sweeps: bool = False,
) -> Iterator[list[str]]:
    """The arguments of a Python call as overrides. Its DataFrames are files while this lasts."""
    if not all(isinstance(override, str) for override in overrides):
        raise UserError(
            'Overrides are strings or keywords, as in train("model=lstm", seed=1, data=frame).'
        )
    frames, of_data = _split_data(data)
    overrides = [*overrides, *keyword_overrides({**of_data, **(settings or {})}, sweeps)]
    if not frames:
        yield overrides
        return
    with shared_scratch() as folder:
        given = ["data.keep_rows=true"]
        for split, frame in frames.items():
            if split not in SPLITS:
                raise UserError(_DATA_TAKES)
            path = _write(frame, Path(folder, f"{FRAME}.jsonl" if split == "train" else split))
            given.append(f"data.{split}={quote_text(str(path))}")
        yield [*given, *overrides]


def _split_data(data: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `data` argument as its DataFrames or Hugging Face Datasets by split, and its settings."""
    if data is None:
        return {}, {}
    if _is_frame(data) or isinstance(data, PathLike):
        data = {"train": data}
    if isinstance(data, Mapping):
        named = {"dev" if key == "validation" else key: value for key, value in data.items()}
        frames = {key: value for key, value in named.items() if _is_frame(value)}
        return frames, {f"data.{key}": v for key, v in named.items() if key not in frames}
    names = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(name, str) for name in names):
        raise UserError(_DATA_TAKES)
    return {}, {"data": data}


@contextmanager
def as_input(texts: Any) -> Iterator[list[Example] | Path]:
    """The texts to predict on, as examples or as a file. None or NaN is a blank text."""
    if isinstance(texts, PathLike):
        yield texts if isinstance(texts, Path) else Path(texts)
        return
    rows = texts if _is_frame(texts) else _as_rows(texts)
    if not (_is_frame(rows) or any(isinstance(row, Mapping) for row in rows)) or not len(rows):
        yield [_as_example(row) for row in (rows if len(rows) else ())]
        return
    with tempfile.TemporaryDirectory() as folder:
        yield _write(rows, Path(folder, f"{FRAME}.jsonl"))


def labelled_examples(given: Any, settings: DataSettings, like: Columns) -> list[Example]:
    """The examples of a file, a DataFrame, or a mapping from each label to its texts."""
    if isinstance(given, Mapping):
        rows = ((label, [own] if isinstance(own, str) else own) for label, own in given.items())
        found = (
            replace(_as_example(text), label=str(label)) for label, own in rows for text in own
        )
        return [example for example in found if all(map(str.strip, example.texts))]
    if not (_is_frame(given) or isinstance(given, str | PathLike)):
        raise UserError(
            "support takes a file, a DataFrame, or a dict from each label to its texts."
        )
    with tempfile.TemporaryDirectory() as folder:
        path = _write(given, Path(folder, f"{FRAME}.jsonl")) if _is_frame(given) else Path(given)
        with blaming(f"--support {path.name}"):
            sheet = open_sheet(path.expanduser(), settings.expected("support", like))
            return read_examples(sheet, settings, None, {}).examples


def _as_rows(texts: Any) -> list[Any]:
    if isinstance(texts, str):
        raise UserError("texts is one string. Give a list of texts, or a pathlib.Path.")
    if isinstance(texts, Mapping):
        columns = {name: _as_list(cells) for name, cells in texts.items()}
        if not all(isinstance(cells, list) for cells in columns.values()):
            raise UserError("texts is a dict, but not of columns. Put a single row in a list.")
        if len(set(map(len, columns.values()))) > 1:
            raise UserError("texts is a dict of columns, and each needs a value for every row.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for method in ("to_dicts", "to_pylist"):  # Polars' and Arrow's
        texts = getattr(texts, method)() if hasattr(texts, method) else texts
    if isinstance(texts, bytes | Set) or not isinstance(texts := _as_list(texts), Iterable):
        raise UserError(
            f"texts is of type {type(texts).__name__}. Give a list, so that the predictions "
            "have its order; or a DataFrame, or a pathlib.Path."
        )
    return list(texts)


def _as_list(value: Any) -> Any:
    """A tuple, an array or a Series as a list. NumPy's single values become Python's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, tuple) else value


def _as_example(given: Any) -> Example:
    if isinstance(given, Example):
        return Example(given.text, text_pair=given.text_pair, options=given.options)
    parts = list(map(_as_list, given)) if isinstance(given := _as_list(given), list) else [given]
    options = parts.pop() if len(parts) > 1 and isinstance(parts[-1], list) else None
    if len(parts) not in (1, 2):
        raise UserError(
            f"texts has a row of {len(parts)} values: {shorten(repr(given), 60)}. "
            "Give a text, a pair, or (passage, question, [option, ...])."
        )
    texts = list(map(_as_text, parts))
    if options is not None:
        texts, options = list(filter(None, texts)) or [""], tuple(map(_as_text, options))
    return Example(texts[0], text_pair=texts[1] if texts[1:] else None, options=options)


def _as_text(cell: Any) -> str:
    """A cell as a text. It may be a number, since pandas reads a text such as 666 as one."""
    if isinstance(cell, str):
        return cell.encode("utf-8", "replace").decode()
    if _is_missing(cell):
        return ""
    if isinstance(cell, Real) and not isinstance(cell, bool):
        return as_cell(cell, 0)
    raise UserError(
        f"texts has {shorten(repr(cell), 60)}, of type {type(cell).__name__}, where a text "
        "should be. Give each text as a str."
    )


def _is_missing(cell: Any) -> bool:
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _is_frame(value: Any) -> bool:
    return hasattr(value, "to_parquet")


def _write(rows: Any, path: Path) -> Path:
    if hasattr(rows, "convert_dtypes"):
        rows = _records(rows)
    elif _is_frame(rows):  # a Dataset, whose Parquet names its classes
        rows.to_parquet(path)
        return path
    with path.open("w", encoding="ascii") as file:
        for row in rows:
            if not isinstance(row, Mapping):
                raise UserError("texts mixes dicts with other rows. Give each row as a dict.")
            file.write(json.dumps({str(k): v for k, v in row.items()}, default=_plain) + "\n")
    return path


def _records(frame: Any) -> list[dict[Any, Any]]:
    """The rows as dicts. pandas' own JSON would round each number to ten decimals."""
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise UserError(f"The DataFrame has several columns named {name}. Rename or drop them.")
    frame = frame.copy(deep=False)
    for name in (name for name in frame if str(frame[name].dtype).lower() == "float32"):
        frame[name] = frame[name].astype("float32").astype(str).astype(float)  # as a file has them
    # A missing value turns a column of 0 and 1 into floats; convert_dtypes undoes that.
    return frame.convert_dtypes().to_dict("records")


def _plain(value: Any) -> Any:
    if _is_missing(value):
        return None
    if isinstance(value, bytes):
        return as_cell(value, 0)
    if isinstance(value, Set):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)
