"""From a stored config back to the few overrides that give it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from duibi.config.compose import Composer
from duibi.config.overrides import spell
from duibi.errors import UserError
from duibi.schema.checked import flatten
from duibi.schema.settings import Settings

_NOT_RESTATED = ("seed", "data.public", "data.keep_rows", "model.ignores")
_NEEDS_QUOTES = re.compile(
    r"""[,'"\[\]{}$\\]|^\w+\(|^\s|\s$|^[\d_.eE+-]*$|^(?i:true|false|null|inf|nan)$"""
)


def restate(settings: Settings, composer: Composer) -> list[str]:
    """Without seed and fold. They are as a user would type them, not yet quoted for Hydra."""
    data = [f"data={settings.data.public.name}"] if settings.data.public else []
    for group in ("task", "loss"):
        data += _choice(group, settings, data, composer)
    models = [settings.model.name, *composer.options("model")]
    choices, base = [*data, f"model={models[0]}"], {}
    for model in models:  # model.name may differ from its config's
        with suppress(UserError):
            candidate = composer.settings([*data, f"model={model}"])
            if _kind(candidate) == _kind(settings):
                choices, base = [*data, f"model={model}"], flatten(candidate.model_dump())
                break
    ignored = set(settings.model.ignores) - {"metric"}
    unused = tuple(key for key in ("distil", "prune") if getattr(settings, key) is None)
    values = flatten(settings.model_dump())
    if settings.data.is_from_frame:  # its files are long gone
        values |= {f"data.{split}": None for split in settings.data.files}
    changed = [
        key
        for key in values | base
        if values.get(key) != base.get(key)
        and key != "data.fold"
        and not key.startswith(_NOT_RESTATED + unused)
        and key.removeprefix("model.") not in ignored
    ]
    choices += ["distil.share=0"] * bool(settings.teacher and not settings.distil)
    return choices + [_override(key, values, base) for key in changed]


def _choice(group: str, settings: Settings, given: list[str], composer: Composer) -> list[str]:
    """The override that brings this group's class, unless `given` already does."""
    target = getattr(settings, group).get("_target_")

    def candidates() -> Iterator[list[str]]:
        yield []
        likely = str(target).rpartition(".")[2].lower()
        for name in sorted(composer.options(group), key=lambda name: name != likely):
            yield [f"{group}={name}"]

    with suppress(UserError):
        for choice in candidates():
            if getattr(composer.settings(given + choice), group).get("_target_") == target:
                return choice
    return []


def _kind(settings: Settings) -> list[Any]:
    model = settings.model
    parts = model.featurizer, model.encoder, model.module, model.method or {}
    return [part.get("_target_") for part in parts]


def _override(key: str, values: dict[str, Any], base: dict[str, Any]) -> str:
    if key not in values:
        return f"~{key}"
    return f"{'' if key in base else '++'}{key}={_spell(values[key])}"


def _spell(value: Any) -> str:
    """Without quotes where the command line needs none."""
    return value if isinstance(value, str) and not _NEEDS_QUOTES.search(value) else spell(value)
