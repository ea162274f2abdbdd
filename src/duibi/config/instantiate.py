"""Turns the config's `_target_` nodes into calls of plain, typed constructors."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from hydra.utils import instantiate
from pydantic import TypeAdapter, ValidationError

from duibi.config.hydra_adapter import locate
from duibi.config.user_code import targets
from duibi.data import Checkpoint
from duibi.encoders.cleaned import Cleaned
from duibi.errors import UserError, suggest
from duibi.schema.checked import explain
from duibi.schema.lightning import Part
from duibi.schema.settings import Settings, WordLists
from duibi.text import Cleaner
from duibi.training.answering import Outline

if TYPE_CHECKING:
    from duibi.training.hardware import Hardware
    from duibi.training.model import Blueprint, Model

_PACKAGES = ("duibi.encoders", "duibi.losses", "duibi.tasks", "duibi.training")


def refuse_foreign_code(settings: Settings) -> None:
    """A stored config could name any function, so it may name duibi's own classes only."""
    for target in targets(settings):
        package, _, name = target.rpartition(".")
        if package not in _PACKAGES or name not in import_module(package).__all__:
            raise UserError(
                f"This run would execute {target}, which is not part of duibi. "
                "If you trust it, add --trust."
            )
    parts = settings.task, settings.loss, settings.model, settings.callbacks
    if "${" in str(parts):  # would call a resolver
        raise UserError("This run's config has an interpolation. If you trust it, add --trust.")


def blueprint(
    settings: Settings,
    checkpoint: Checkpoint | None,
    word_lists: WordLists,
    documents: Sequence[str] = (),
) -> Blueprint:
    from duibi.training.model import Blueprint  # loads torch

    pretrained = {"pretrained": checkpoint} if checkpoint else {}
    return Blueprint(
        **vars(outline(settings, checkpoint, word_lists, documents)),
        encoder=maker("model.encoder", settings.model.encoder, **pretrained),
        loss=maker("loss", settings.loss),
        pretrained=checkpoint,
    )


def outline(
    settings: Settings,
    checkpoint: Checkpoint | None,
    word_lists: WordLists,
    documents: Sequence[str] = (),
) -> Outline:
    pretrained = {"pretrained": checkpoint} if checkpoint else {}
    dictionary = {name: words for name, words in word_lists.items() if name == "dictionary"}
    featurizer = maker("model.featurizer", settings.model.featurizer, **pretrained, **dictionary)
    steps = dict[str, Any](dict.fromkeys(settings.clean.steps, True), **word_lists)
    phrases = steps.pop("phrases", None)
    for_task = settings.model_dump(include={"long_text"}, exclude_none=True)
    for_task |= {"documents": documents} if documents else {}
    for_task |= {"phrases": phrases} if phrases else {}

    def cleaned() -> Cleaned:
        return Cleaned(featurizer(), Cleaner(**steps))

    key, task = ("model.method", own) if (own := settings.model.method) else ("task", settings.task)
    return Outline(
        maker(key, {name: value for name, value in task.items() if name != "metrics"}, **for_task),
        cleaned if settings.clean.steps else featurizer,
        metrics={n: maker(f"task.metrics.{n}", part) for n, part in settings.own_metrics.items()},
    )


def trained(folder: Path, settings: Settings, word_lists: WordLists, place: Hardware) -> Model:
    from duibi.training.model import Model  # loads torch

    with place.session():
        parts = blueprint(settings, architecture_in(folder, settings), word_lists)
        return Model.load(parts, folder, replace(place, processes=1))


def architecture_in(folder: Path, settings: Settings) -> Checkpoint | None:
    """A saved model's folder has its pretrained one's config."""
    return Checkpoint(folder, architecture_only=True) if settings.model.pretrained else None


def encoder_class(settings: Settings) -> Any:
    return class_of("model.encoder", settings.model.encoder)


def hardware(settings: Settings, device: str | None = None) -> Hardware:
    """`device` is the one that a worker process was given."""
    from duibi.training.hardware import choose_hardware  # loads torch

    runtime = settings.runtime
    return choose_hardware(
        encoder_class(settings),
        device or runtime.first_device,
        **runtime.model_dump(
            include={"precision", "threads", "processes", "runs_per_device", "compile"}
        ),
    )


def maker(key: str, part: Part, **given: Any) -> Callable[..., Any]:
    """`part`'s class with its arguments bound. Nested `_target_`s are built anew at each call."""
    made = class_of(key, part)
    arguments = {name: value for name, value in part.items() if name not in ("_target_", *given)}
    parameters = inspect.signature(made).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        # An option that is off may have come with a config for another class.
        arguments = {k: v for k, v in arguments.items() if v is not None or k in parameters}
        for name in [*arguments, *given]:
            if name not in parameters:
                hint = suggest(name, parameters) if parameters else "Remove it."
                raise UserError(f"{part['_target_']} ({key}) takes no setting {name}. {hint}")
    nested = {name: node for name, node in arguments.items() if isinstance(node, dict | list)}
    plain = {name: value for name, value in arguments.items() if name not in nested}
    if part["_target_"].startswith("duibi."):
        _check_types(key, made, plain)
    for name, node in nested.items():
        if isinstance(node, dict) and "_target_" in node:
            class_of(f"{key}.{name}", node)

    def make(*leading: Any) -> Any:
        built = instantiate(nested, _convert_="all") if nested else {}
        return made(*leading, **plain, **built, **given)

    return make


def class_of(key: str, part: Part) -> Any:
    try:
        return locate(str(part.get("_target_")))
    except (ImportError, ValueError) as error:
        raise UserError(
            f"{key}._target_={part.get('_target_')} cannot be imported "
            f"({error.__cause__ or error}). Check the class's name, and that its file is here."
        ) from error


def _check_types(key: str, made: type[Any], arguments: dict[str, Any]) -> None:
    hints = get_type_hints(made.__init__, include_extras=True)
    for name, value in arguments.items():
        if name not in hints:
            raise UserError(f"{made.__name__} ({key}) takes no setting {name}. Remove it.")
        try:
            TypeAdapter(hints[name]).validate_python(value, strict=True)
        except ValidationError as error:
            raise UserError(explain(error, f"{key}.{name}")) from error
