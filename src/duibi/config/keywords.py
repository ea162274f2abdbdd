"""Keyword arguments as overrides, so that `train(model="lstm", lr=1e-3)` works in Python."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from duibi.config.overrides import BY_LABEL, WITH_COMMAS, spell
from duibi.errors import UserError


def keyword_overrides(settings: Mapping[str, Any], sweeps: bool) -> list[str]:
    """An override for each setting. With `sweeps` a list is swept, as it is in a study.

    A dict stands for dotted keys, and a string is taken literally, commas and all.
    """
    overrides = []
    for key, value in _leaves(settings):
        is_axis = sweeps and isinstance(value, list) and key not in WITH_COMMAS
        if is_axis and not value:
            raise UserError(f"{key}=[] would sweep over nothing. For an empty list, give [[]].")
        values = (_by_label(key, each) for each in (value if is_axis else [value]))
        overrides.append(f"{key}={','.join(map(spell, values))}")
    return overrides


def _leaves(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and key not in BY_LABEL:
            yield from _leaves(value, f"{key}.")
        else:
            yield key, _plain(key, value)


def _by_label(key: str, value: Any) -> Any:
    """A mapping by label as a list of LABEL:VALUE, since Hydra's keys must be ASCII."""
    if key in BY_LABEL and isinstance(value, Mapping):
        return [f"{label}:{each}" for label, each in value.items()]
    return value


def _plain(key: str, value: Any) -> Any:
    """The value in the types that a config can hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays, and pandas' Series
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(key, each) for each in value]
    if isinstance(value, Mapping):
        return {name: _plain(key, each) for name, each in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    raise UserError(
        f"{key} is given a value of type {type(value).__name__}, which a config cannot hold. "
        "Give a string, a number, a path, a list or a dict; name a class by its _target_."
    )
