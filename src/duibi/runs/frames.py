"""DataFrames as data: written to files for the launch, and stored with its runs."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from duibi.errors import UserError
from duibi.runs.config.overrides import quote_text


@contextmanager
def as_overrides(data: Any) -> Iterator[list[str]]:
    """`data` is None, a pandas DataFrame, or a mapping from "train", "dev" and "test" to those."""
    if data is None:
        yield []
        return
    frames = data if isinstance(data, Mapping) else {"train": data}
    # In the current folder, which a cluster's nodes share; the temporary one they may not.
    with tempfile.TemporaryDirectory(prefix=".duibi-", dir=Path.cwd()) as folder:
        overrides = ["data.keep_rows=true"]
        for split, frame in frames.items():
            if split not in ("train", "dev", "test") or not hasattr(frame, "convert_dtypes"):
                raise UserError(
                    "data takes a pandas DataFrame, or a dict of train, dev and test ones."
                )
            path = Path(folder, "dataframe.jsonl" if split == "train" else f"{split}.jsonl")
            # A missing value turns a column of 0 and 1 into floats; convert_dtypes undoes that.
            frame.convert_dtypes().to_json(
                path, orient="records", lines=True, date_format="iso", default_handler=str
            )
            overrides.append(f"data.{split}={quote_text(str(path))}")
        yield overrides
