"""Quotes what people type so that Hydra's grammar takes it, and leaves that grammar working."""

import copy
import json
import re
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from duibi.errors import UserError

# Their values are text even when they look like something else: name=1e5, data.train=1234e567.
_TEXT_KEYS = {"name", "metric", "data.train", "data.dev", "data.test", "model.pretrained"}
_TEXT_KEYS |= {"clean", "model.featurizer.dictionary", "task.phrases", "task.template"}
_TEXT_KEYS |= {"teacher", "data.unlabelled", "model.method.template", "model.vectors"}
_BY_LABEL = ("loss.weights", "model.method.words")
_TYPED_WORDS = ("true", "false", "null", "inf", "nan")
_PLAIN = re.compile(r"[A-Za-z0-9_.+\-/]*")
_HYDRA_SYNTAX = re.compile(
    r"""['"\[{]|.*\$\{|(range|choice|glob|interval|sort|shuffle|tag|int|float|str|bool)\("""
)


def split_override(override: str) -> tuple[str, str]:
    """The key without Hydra's prefixes, and the value as typed."""
    key, _, value = override.partition("=")
    return key.lstrip("+~"), value


def is_for_hydra(override: str) -> bool:
    return split_override(override)[0].startswith(("hydra.", "hydra/"))


def quote_override(override: str, multirun: bool) -> str:
    prefix, equals, value = override.partition("=")
    if not equals and not override.startswith("~"):
        raise UserError(
            f"{override} is not an override. Write KEY=VALUE, as in data.train=reviews.csv."
            + " Its ＝ is full-width." * ("＝" in override)
        )
    if prefix in _BY_LABEL and value.startswith("{") and value.endswith("}"):
        return quote_override(f"{prefix}=[{value[1:-1]}]", multirun)  # Hydra's keys must be ASCII
    if not equals or (_HYDRA_SYNTAX.match(value) and _parses(override)):
        return override
    if prefix in ("data.label_separator", "data.no_label") and value != "null" and value[:1] != "[":
        return f"{prefix}={quote_text(value)}"  # a comma or a space is the value itself
    if value.startswith("[") and value.endswith("]") and prefix not in _TEXT_KEYS:
        items = re.split("[,，]", value[1:-1])
        return f"{prefix}=[{','.join(_quote(item.strip(), False) for item in items)}]"
    if prefix == "runtime.devices" and value[:1].isdigit():
        return f"{prefix}=[{value}]"  # one list of GPUs, never a sweep over them
    is_text = split_override(override)[0] in _TEXT_KEYS
    values = [value] if is_text and not multirun else value.split(",")
    return f"{prefix}={','.join(_quote(item.strip(), is_text) for item in values)}"


def quote_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def spell(value: Any) -> str:
    """A config's value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(spell, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    is_word = value.isascii() and value.isidentifier()
    return value if is_word and value.lower() not in _TYPED_WORDS else quote_text(value)


def parse_overrides(overrides: list[str]) -> list[Override]:
    parsed = []
    for override in overrides:
        try:
            parsed += _parser().parse_overrides([override])
        except HydraException as error:
            raise UserError(
                f"The override {override} does not parse. Write KEY=VALUE, or KEY=A,B with -m."
            ) from error
    return parsed


def amend(
    config: dict[str, Any], overrides: Sequence[str], allowed: tuple[str, ...]
) -> dict[str, Any]:
    """A copy of a stored config with some `section.key` values replaced. Nothing is resolved."""
    config = copy.deepcopy(config)
    for override in parse_overrides([quote_override(each, multirun=False) for each in overrides]):
        key = override.key_or_group
        if not key.startswith(allowed) or override.is_sweep_override():
            names = ", ".join(name + "*" if name.endswith(".") else name for name in allowed)
            raise UserError(
                f"{override.input_line} cannot be set here. Give one value of: {names}."
            )
        *sections, name = key.split(".", 2 if key.startswith("model.") else 1)
        reduce(lambda node, step: node.setdefault(step, {}), sections, config)[name] = (
            override.value()
        )
    return config


def _quote(value: str, is_text: bool) -> str:
    if value == "null" or (_PLAIN.fullmatch(value) and not is_text):
        return value
    return quote_text(value)


def _parses(override: str) -> bool:
    try:
        parse_overrides([override])
    except UserError:
        return False
    return True


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
