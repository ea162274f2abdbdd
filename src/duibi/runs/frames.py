"""DataFrames as data. They go through files, so that one reader serves both."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from duibi.data.dataset import FRAME
from duibi.errors import UserError
from duibi.runs.config.overrides import quote_text
from duibi.runs.scratch import shared_scratch


@contextmanager
def as_overrides(overrides: Sequence[str], data: Any) -> Iterator[list[str]]:
    """`data` is None, a pandas DataFrame, or a mapping from "train", "dev" and "test" to those."""
    if not all(isinstance(override, str) for override in overrides):
        raise UserError('Overrides are strings, as in train("model=lstm", "seed=1", data=frame).')
    if data is None:
        yield list(overrides)
        return
    frames = data if isinstance(data, Mapping) else {"train": data}
    with shared_scratch() as folder:
        given = ["data.keep_rows=true"]
        for split, frame in frames.items():
            if split not in ("train", "dev", "test") or not _is_frame(frame):
                raise UserError("data takes a DataFrame, or a dict of train, dev and test ones.")
            path = _write(frame, Path(folder, f"{FRAME}.jsonl" if split == "train" else split))
            given.append(f"data.{split}={quote_text(str(path))}")
        yield [*given, *overrides]


@contextmanager
def as_input(texts: Any) -> Iterator[Iterable[str] | Path]:
    """What to predict on. A missing value, None or NaN, is a blank text."""
    if _is_frame(texts):
        with tempfile.TemporaryDirectory() as folder:
            yield _write(texts, Path(folder, f"{FRAME}.jsonl")) if len(texts) else []
    elif isinstance(texts, Path):
        yield texts
    else:
        yield [text if isinstance(text, str) else _as_text(text) for text in texts]


def _as_text(cell: Any) -> str:
    return "" if str(cell) in ("None", "nan", "<NA>") else str(cell)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "convert_dtypes") and hasattr(value, "columns")


def _write(frame: Any, path: Path) -> Path:
    # A missing value turns a column of 0 and 1 into floats; convert_dtypes undoes that.
    options = {"orient": "records", "lines": True, "date_format": "iso", "default_handler": str}
    frame.convert_dtypes().to_json(path, **options)
    return path
