"""From the `trainer` and `callbacks` settings to the arguments of Lightning's Trainer."""

from pathlib import Path
from typing import Any

from duibi.config.instantiate import maker
from duibi.errors import UserError, first_line
from duibi.metrics import scale_of
from duibi.schema.lightning import Part, stock_name
from duibi.schema.settings import Settings
from duibi.training.trainer import KINDS

_MONITORS = ("EarlyStopping", "ModelCheckpoint")


def trainer_options(settings: Settings, folder: Path) -> dict[str, Any]:
    """Everything is built anew, since callbacks have state."""
    options = settings.trainer.model_dump(exclude_none=True)
    options["default_root_dir"] = folder
    if isinstance(profiler := options.get("profiler"), dict):
        options["profiler"] = _built("trainer.profiler", profiler, "profiler")
    loggers = given if isinstance(given := options.get("logger", []), list) else [given]
    options["logger"] = [_built("trainer.logger", part, "logger") for part in loggers]
    options["callbacks"] = [
        _built(f"callbacks.{name}", _with_mode(part), "callback")
        for name, part in (settings.callbacks or {}).items()
        if part is not None
    ]
    return options


def _with_mode(callback: Part) -> Part:
    """Lightning's default mode is min, which would pick a score's worst epoch."""
    if stock_name(callback) not in _MONITORS or callback.get("mode"):
        return callback
    monitor = str(callback.get("monitor"))
    is_score = monitor.startswith("dev/") and not monitor.endswith(("loss", "perplexity"))
    return callback | {"mode": "max" if is_score and scale_of(monitor).sign > 0 else "min"}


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
