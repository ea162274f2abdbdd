"""Quotes what people type so that Hydra's grammar takes it, and leaves that grammar working."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Override, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from duibi.config.brackets import enclosed, split_items
from duibi.errors import UserError
from duibi.schema.settings import split_override

# Their values are text even when they look like something else: name=1e5, data.train=1234e567.
_TEXT_KEYS = {"name", "metric", "data.train", "data.dev", "data.test", "model.pretrained"}
_TEXT_KEYS |= {"clean", "model.featurizer.dictionary", "task.phrases", "task.template"}
_TEXT_KEYS |= {"teacher", "data.unlabelled", "model.method.template", "model.vectors"}
_TEXT_KEYS |= {"model.revision"}
WITH_COMMAS = ("data.label_separator", "data.no_label")  # a comma or a space is the value itself
BY_LABEL = ("loss.weights", "model.method.words")
_TYPED_WORDS = ("true", "false", "null", "inf", "nan")
_PLAIN = re.compile(r"[A-Za-z0-9_.+\-/]*")
_CALL = re.compile(r"(range|choice|glob|interval|sort|shuffle|tag|int|float|str|bool)\(")
_HYDRA_SYNTAX = re.compile(rf"""['"\[{{]|.*\$\{{|{_CALL.pattern}""")
_PLACEMENT = re.compile(r"runtime\.|hydra(?!\.searchpath)[./]")
_ARGUMENT = re.compile(r"((?:list|sweep|reverse|value|include|exclude)=|)(.*)", re.DOTALL)


def is_for_hydra(override: str) -> bool:
    return split_override(override)[0].startswith(("hydra.", "hydra/"))


def quote_override(override: str, multirun: bool) -> str:
    prefix, equals, value = override.partition("=")
    if not equals and not override.startswith("~"):
        hint = " Its ＝ is full-width." if "＝" in override else ""
        raise UserError(
            f"{override} is not an override. Write KEY=VALUE, as in data.train=reviews.csv.{hint}"
        )
    if not equals:
        return override
    key = split_override(override)[0]
    if prefix.startswith(("callbacks.", "trainer.")):  # any key is theirs to take or to refuse
        prefix = f"++{prefix}"
    if key in WITH_COMMAS and value != "null" and value[:1] != "[":
        kept = _is_hydras(value)
        return f"{prefix}={_spelt_out(value) if kept else quote_text(value)}"
    if key == "runtime.devices" and value[:1].isdigit():
        return f"{prefix}=[{value}]"  # one list of GPUs, never a sweep over them
    is_whole = key in _TEXT_KEYS and not multirun and not _is_hydras(value)
    items = [value.strip()] if is_whole else split_items(value)
    return f"{prefix}={','.join(_spelt_out(_quote(item, key)) for item in items)}"


def unquote_override(override: str) -> str:
    """The override as one would type it: without what `quote_override` would add again."""
    prefix, equals, value = override.partition("=")
    prefix = re.sub(r"^\+\+(?=callbacks\.|trainer\.)", "", prefix)
    if value.startswith("'"):
        bare = f"{prefix}={parse_overrides([override])[0].value()}"
        with suppress(UserError):
            if quote_override(bare, multirun=True) == override == quote_override(bare, False):
                return bare
    return prefix + equals + value


def recorded_overrides(overrides: Sequence[str]) -> list[str]:
    """A job's overrides as its record keeps them: as typed, and the last one of each key.

    Those that say where and how it ran are left out. One may hold a database's password.
    """
    last = {override.partition("=")[0]: override for override in overrides}
    return [
        unquote_override(override)
        for override in last.values()
        if not _PLACEMENT.match(split_override(override)[0])
    ]


def quote_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def spell(value: Any) -> str:
    """A config's value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(spell, value))}]"
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{key}:{spell(each)}' for key, each in value.items())}}}"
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


def _quote(item: str, key: str = "") -> str:
    """One value: a word, or a list, a mapping or a call of Hydra's with words in it."""
    is_text = key in _TEXT_KEYS
    if item == "null" or (_PLAIN.fullmatch(item) and not is_text):
        return item
    if key in BY_LABEL and (entries := enclosed(item, "{", "}")) is not None:
        item = f"[{entries}]"  # Hydra's keys must be ASCII
    if (call := _CALL.match(item)) and (inner := enclosed(item, call[0], ")")):
        arguments = (_argument(each, key) for each in split_items(inner, "," if is_text else ",，"))
        forms = [item, f"{call[0]}{','.join(arguments)})"]
        if is_text and call[1] in ("choice", "sort", "shuffle", "tag"):
            forms.reverse()
    elif not is_text and (inner := enclosed(item, "[", "]")):
        forms = [item, f"[{','.join(map(_quote, split_items(inner, ',，')))}]"]
    elif not is_text and (inner := enclosed(item, "{", "}")):
        pairs = (each.partition(":") for each in split_items(inner, ",，"))
        forms = [item, f"{{{','.join(k + colon + _quote(v.strip()) for k, colon, v in pairs)}}}"]
    else:
        forms = [item]
    return next(filter(_is_hydras, forms), quote_text(item))


def _argument(typed: str, key: str) -> str:
    name, value = _ARGUMENT.findall(typed)[0]
    return name + _quote(value, "" if name else key)


def _spelt_out(item: str) -> str:
    """A call that gives texts, replaced by those texts, since Hydra's would drop their quotes."""
    if not _CALL.match(item):
        return item
    result = parse_overrides([f"key={item}"])[0].value()
    values: list[Any] = result.list if isinstance(result, ChoiceSweep) else [result]
    if all(spell(each) == each for each in values if isinstance(each, str)):
        return item
    return ",".join(spell(v) if isinstance(v, str) else Transformer.str(v) for v in values)


def _is_hydras(value: str) -> bool:
    """Whether it uses Hydra's grammar, and rightly."""
    try:
        return bool(_HYDRA_SYNTAX.match(value) and parse_overrides([f"key={value}"]))
    except UserError:
        return False


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
