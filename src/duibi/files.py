"""Temporary files and folders."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, alone in its folder, which becomes `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".duibi-", dir=path.parent) as scratch:
        yield (partial := Path(scratch, path.name))
        partial.replace(path)


def shared_scratch() -> tempfile.TemporaryDirectory[str]:
    """A temporary folder within the current one, which a cluster's nodes share."""
    return tempfile.TemporaryDirectory(prefix=".duibi-", dir=Path.cwd())
