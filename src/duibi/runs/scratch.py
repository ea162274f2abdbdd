import tempfile
from pathlib import Path


def shared_scratch() -> tempfile.TemporaryDirectory[str]:
    """In the current folder, which a cluster's nodes share; the temporary one they may not."""
    return tempfile.TemporaryDirectory(prefix=".duibi-", dir=Path.cwd())
