"""Escapes metric names: MLflow refuses most punctuation, and some names hold a label."""

import hashlib
import re

_LONGEST = 250
# An underscore is escaped where it could be taken for the start of an escape.
_UNSAFE = re.compile(r"[^\w\- ]|_(?=x[0-9A-F])")
_ESCAPE = re.compile(r"_x([0-9A-F]+)_")


def escape_name(name: str) -> str:
    """`test/f1/C++` becomes `test/f1/C_x2B__x2B_`. Different names stay different."""
    *path, label = name.split("/", 2)
    escaped = "/".join([*path, _UNSAFE.sub(lambda found: f"_x{ord(found[0]):X}_", label)])
    if len(escaped) <= _LONGEST:
        return escaped
    return f"{escaped[: _LONGEST - 17]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def unescape_name(name: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), name) if "_x" in name else name
