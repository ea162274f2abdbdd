"""The checks of `duibi train --cfg job`: those of a run that need no data."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from duibi.config import instantiate
from duibi.config.compose import Composer
from duibi.config.user_code import project_on_path, user_modules
from duibi.planning.planner import check_metric
from duibi.schema.lightning import Part
from duibi.schema.settings import FILE_KEYS, Settings, split_override


def check_settings(composer: Composer, overrides: Sequence[str]) -> None:
    """Raises the UserError that a run would raise for these settings. No data file is read."""
    settings = composer.settings(overrides).effective()
    settings.data.split_by  # noqa: B018 (raises for a split without its column)
    check_metric(settings)
    user_modules(settings)  # raises for a class in __main__
    keys = [split_override(override)[0] for override in overrides]
    with project_on_path():
        for name, part in _parts(settings):
            # Importing a class loads torch, so one that is as duibi ships it is not checked.
            if composer.project or any(key.startswith(f"{name}.") for key in keys):
                arguments = {k: v for k, v in part.items() if f"{name}.{k}" not in FILE_KEYS}
                instantiate.maker(name, arguments)
        if settings.callbacks or settings.watching:
            from duibi.config.trainer_options import trainer_options  # loads torch

            trainer_options(settings, Path())


def _parts(settings: Settings) -> Iterator[tuple[str, Part]]:
    """Each class of a run's model, with its arguments, by its key."""
    model = settings.model
    yield ("model.method", model.method) if model.method else ("task", settings.task)
    yield "loss", settings.loss
    for name in ("featurizer", "encoder", "module"):
        yield f"model.{name}", getattr(model, name)
