"""Typed values, whose mistakes are explained by their dotted key."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
)

from duibi.errors import UserError


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Any, prefix: str = "") -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(explain(error, prefix)) from error


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        is_branch = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value}
    return flat


def explain(error: ValidationError, prefix: str = "") -> str:
    """The first bad value, with each thing that it could have been."""
    first = error.errors()[0]
    key = ".".join(filter(None, [prefix, *_path(first["loc"])]))
    if first["type"] == "extra_forbidden":
        return f"There is no setting {key}. Remove it, or check its spelling."
    if first["type"] == "missing":
        return f"{key} is missing."
    alike = [each for each in error.errors() if _path(each["loc"]) == _path(first["loc"])]
    wishes = dict.fromkeys(e["msg"].partition("should ")[2].split(", unable")[0] for e in alike)
    value = "null" if first["input"] is None else first["input"]
    return f"{key}={value} is not allowed: it should {' or '.join(wishes) or 'be different'}."


def _path(location: tuple[int | str, ...]) -> list[str]:
    """The keys in an error's location, without the types that pydantic adds for a union."""
    member = re.compile(r"int|str|bool|float|constrained-.*|.*\[.*|\d+")
    return [str(step) for step in location if not member.fullmatch(str(step))]
