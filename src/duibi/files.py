"""Temporary files and folders."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` once it has been written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".duibi-", dir=path.parent) as scratch:
        yield (partial := Path(scratch, path.name))
        partial.replace(path)


def shared_scratch() -> tempfile.TemporaryDirectory[str]:
    """A temporary folder within the current one, which a cluster's nodes share."""
    return tempfile.TemporaryDirectory(prefix=".duibi-", dir=Path.cwd())
