"""An export as MLflow's `python_function`, which `mlflow models serve` and the registry load."""

import re
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException

from duibi.data import Example, limits
from duibi.errors import UserError
from duibi.serving.outputs import as_json
from duibi.serving.predictor import Predictor

_BROKEN = re.compile("[\ud800-\udfff]")  # half of a character
_ALIASES = {"question": "text_pair", "context": "text"}


class Served:
    def __init__(self, folder: str) -> None:
        self.predictor = Predictor(folder, (), trust=False)
        self.lock = threading.Lock()  # a session's settings are the whole process's

    def predict(self, model_input: Any, params: Any = None) -> list[dict[str, Any]]:
        """A line of `predict --json` for each input."""
        try:
            examples = list(map(_example, _rows(model_input)))
            with self.lock:
                return list(map(as_json, self.predictor.on_examples(examples)))
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error


def load_pyfunc(path: str) -> Served:
    return Served(path)


def _rows(given: Any) -> list[Any]:
    if hasattr(given, "columns"):
        is_named = any(isinstance(name, str) for name in given.columns)
        return given.to_dict("records") if is_named else given.to_numpy().tolist()
    if isinstance(given, Mapping):
        columns = {name: _rows(cells) for name, cells in given.items()}
        if len(set(map(len, columns.values()))) != 1:
            raise UserError("Each column needs a value for every row.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    given = given.tolist() if isinstance(given, np.ndarray) else given
    return given if isinstance(given, list) else [given]


def _example(row: Any) -> Example:
    if isinstance(row, Mapping):
        cells = {_ALIASES.get(name, name): cell for name, cell in row.items()}
        if "text" not in cells:
            raise UserError("A row needs the field text, and for a pair text_pair.")
    elif len(parts := _rows(row)) in (1, 2):
        cells = dict(zip(("text", "text_pair"), parts, strict=False))
    else:
        raise UserError(f"A row has {len(parts)} values. Give a text, or a pair.")
    texts = {name: cells[name] for name in ("text", "text_pair") if name in cells}
    options = tuple(_rows(cells["options"])) if "options" in cells else None
    for text in [*texts.values(), *(options or ())]:
        if not isinstance(text, str) or len(text) > limits.CELL_CHARACTERS or _BROKEN.search(text):
            raise UserError(
                f"Each text must be a string of up to {limits.CELL_CHARACTERS:,} whole characters."
            )
    return Example(**texts, options=options)
