"""From the `trainer` and `callbacks` settings to the arguments of Lightning's Trainer."""

from inspect import signature
from pathlib import Path
from typing import Any

from duibi.config.instantiate import class_of, maker
from duibi.errors import UserError, first_line
from duibi.metrics import scale_of
from duibi.schema.lightning import Part
from duibi.schema.settings import Settings
from duibi.training.refused import refuse_subclass
from duibi.training.trainer import KINDS, MONITORS


def trainer_options(settings: Settings, folder: Path) -> dict[str, Any]:
    """Everything is built anew, since callbacks have state."""
    options = settings.trainer.model_dump(exclude_none=True)
    options["default_root_dir"] = folder
    if isinstance(profiler := options.get("profiler"), dict):
        options["profiler"] = _built("trainer.profiler", profiler, "profiler")
    loggers = given if isinstance(given := options.get("logger", []), list) else [given]
    options["logger"] = [_built("trainer.logger", part, "logger") for part in loggers]
    options["callbacks"] = [
        _built(f"callbacks.{name}", _with_mode(name, part), "callback")
        for name, part in (settings.callbacks or {}).items()
        if part is not None
    ]
    for callback in options["callbacks"]:
        refuse_subclass(callback)
    return options


def _with_mode(name: str, callback: Part) -> Part:
    """Fills in the mode, since Lightning's default of min would pick a score's worst epoch."""
    made = class_of(f"callbacks.{name}", callback)
    is_monitor = isinstance(made, type) and issubclass(made, MONITORS)
    if not (is_monitor and "mode" in signature(made).parameters) or callback.get("mode"):
        return callback
    monitor = callback.get("monitor") or "train/loss"
    if monitor.endswith(("loss", "perplexity")):
        return callback | {"mode": "min"}
    if not monitor.startswith("dev/"):
        raise UserError(
            f"callbacks.{name}.monitor={monitor} is no dev score, such as dev/accuracy. "
            f"If you log it yourself, give callbacks.{name}.mode=max or min."
        )
    return callback | {"mode": "max" if scale_of(monitor).sign > 0 else "min"}


def _built(key: str, part: Part, kind: str) -> Any:
    try:
        made = maker(key, part)()
    except UserError:
        raise
    except Exception as error:  # Lightning's own checks, or a missing package
        raise UserError(f"{key} cannot be made: {first_line(error)}") from error
    if not isinstance(made, KINDS[kind]):
        raise UserError(f"{key}: {part['_target_']} is not a {kind} of pytorch_lightning.")
    return made
