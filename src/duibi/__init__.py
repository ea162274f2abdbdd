"""Compare TF-IDF/LR, LSTM and BERT on Chinese text. The functions mirror the commands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import duibi.mlflow_defaults  # noqa: F401 (before anything imports MLflow)
from duibi.errors import StoreError, UserError

if TYPE_CHECKING:
    from duibi import words
    from duibi.api import (
        compare,
        diff,
        export,
        forecast,
        inspect,
        lightning,
        multirun,
        predict,
        predict_file,
        predictor,
        reproduce,
        show,
        sweep,
        train,
        vectors,
    )

__all__ = [
    "StoreError",
    "UserError",
    "compare",
    "diff",
    "export",
    "forecast",
    "inspect",
    "lightning",
    "multirun",
    "predict",
    "predict_file",
    "predictor",
    "reproduce",
    "show",
    "sweep",
    "train",
    "vectors",
    "words",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `duibi --help` waits for no library.
    if name == "words":
        return import_module("duibi.words")
    if name in __all__:
        return getattr(import_module("duibi.api"), name)
    raise AttributeError(name)
