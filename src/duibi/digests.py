"""SHA-256 of files and of plain data. Stored hashes depend on every byte produced here."""

import hashlib
import json
from pathlib import Path
from typing import Any


def canonical(value: Any) -> Any:
    """`value` without null keys and with whole floats as integers: equal settings look equal."""
    if isinstance(value, dict):
        return {str(key): canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def digest_data(value: Any) -> str:
    text = json.dumps(canonical(value), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode("ascii")).hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
