"""DataFrames as data. They go through files, so that one reader serves both."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from duibi.data import Columns, DataSettings, Example
from duibi.data.formats import Expected, open_table
from duibi.data.names import is_id_name
from duibi.data.reading import Reading, blaming, read_examples
from duibi.data.settings import FRAME
from duibi.errors import UserError
from duibi.runs.config.overrides import quote_text
from duibi.runs.scratch import shared_scratch


@contextmanager
def as_overrides(overrides: Sequence[str], data: Any) -> Iterator[list[str]]:
    """`data` is None, a DataFrame or Hugging Face Dataset, or a mapping from splits to those."""
    if not all(isinstance(override, str) for override in overrides):
        raise UserError('Overrides are strings, as in train("model=lstm", "seed=1", data=frame).')
    if data is None:
        yield list(overrides)
        return
    frames = data if isinstance(data, Mapping) else {"train": data}
    frames = {"dev" if split == "validation" else split: rows for split, rows in frames.items()}
    with shared_scratch() as folder:
        given = ["data.keep_rows=true"]
        for split, frame in frames.items():
            if split not in ("train", "dev", "test") or not _is_frame(frame):
                raise UserError("data takes a DataFrame, or a dict of train, dev and test ones.")
            path = _write(frame, Path(folder, f"{FRAME}.jsonl" if split == "train" else split))
            given.append(f"data.{split}={quote_text(str(path))}")
        yield [*given, *overrides]


@contextmanager
def as_input(texts: Any) -> Iterator[list[Example] | Path]:
    """What to predict on. A missing value, None or NaN, is a blank text."""
    if _is_frame(texts):
        with tempfile.TemporaryDirectory() as folder:
            yield _write(texts, Path(folder, f"{FRAME}.jsonl")) if len(texts) else []
    elif isinstance(texts, Path):
        yield texts
    else:
        yield [_as_example(each) for each in texts]


def labelled_examples(given: Any, settings: DataSettings, like: Columns) -> list[Example]:
    """Of a file, a DataFrame, or a mapping from each label to its texts."""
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
            table = open_table(path.expanduser(), Expected())
            reading = read_examples(table, settings, "support", Reading([], like))
            if settings.label is None and is_id_name(name := str(reading.columns.label)):
                raise UserError(f"has only the ID {name} for a label. Give a file with classes.")
            return reading.examples


def _as_example(given: Any) -> Example:
    if isinstance(given, tuple | list) and given and isinstance(given[-1], tuple | list):
        texts, options = list(filter(None, map(_as_text, given[:-1]))), map(_as_text, given[-1])
        return replace(
            _as_example(texts if len(texts) > 1 else "".join(texts)), options=tuple(options)
        )
    if isinstance(given, tuple | list) and len(given) == 2:
        return Example(_as_text(given[0]), text_pair=_as_text(given[1]))
    return Example(_as_text(given))


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    return "" if str(cell) in ("None", "nan", "<NA>") else str(cell)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "to_parquet")


def _write(frame: Any, path: Path) -> Path:
    if not hasattr(frame, "convert_dtypes"):  # a Dataset, whose Parquet names its classes
        frame.to_parquet(path)
        return path
    # A missing value turns a column of 0 and 1 into floats; convert_dtypes undoes that.
    options = {"orient": "records", "lines": True, "date_format": "iso", "default_handler": str}
    frame.convert_dtypes().to_json(path, **options)
    return path
