"""A prediction as a line of JSON, or as cells beside its row in the file that is named for it."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from duibi.data import Example, TaskSpec
from duibi.data.formats import RawRow
from duibi.data.spreadsheets import Row, check_output
from duibi.destinations import Destination, File
from duibi.errors import UserError
from duibi.imports import importing

_PREDICTION, _PROBABILITY = "prediction", "probability"


def added_names(spec: TaskSpec) -> list[str]:
    """The names of the columns that are added to a file's own."""
    return [_PREDICTION, _PROBABILITY] if spec.has_probabilities else [_PREDICTION]


def prediction_file(
    output: File, overwrite: bool, reference: str, read: Sequence[object], vectors: bool = False
) -> Destination:
    """Where predictions may be written. `read` are the arguments that may name an input file."""
    if not vectors:
        check_output(Path(output).expanduser())
    elif Path(output).suffix != ".npy":
        raise UserError(f"--output {output}: for --vectors, name a .npy file.")
    files = (each for each in read if isinstance(each, str | PathLike))
    return Destination(output, overwrite, chain(files, _inputs_of(reference)), "--output")


def _inputs_of(reference: str) -> Iterator[Path]:
    if Path(reference).is_dir():
        yield Path(reference)
        return
    with importing():  # MLflow, which a folder has no need of
        from duibi.store.inputs import inputs_of
        from duibi.store.store import Store

    yield from inputs_of(store := Store.open(), [store.find(reference)])


def as_json(predicted: Example) -> dict[str, Any]:
    content = predicted.content()
    if content.pop("answers", None) is not None:
        return {"answer": predicted.answer} | content
    if content.pop("outputs", None) is not None:
        return {"output": predicted.output} | content
    if predicted.value is not None:
        return content | {"value": None} if math.isnan(predicted.value) else content
    return content if "spans" in content else {"label": None, "probabilities": None} | content


def added_cells(predicted: Example) -> Row:
    if predicted.abstained:
        return None, round(max((predicted.probabilities or {}).values()), 4)
    if predicted.value is not None:
        return None if math.isnan(predicted.value) else float(f"{predicted.value:.8g}"), None
    if predicted.label is None:
        chance = (predicted.probabilities or {}).get(predicted.summary)
        return predicted.summary or None, chance and round(chance, 4)
    chances = [round((predicted.probabilities or {})[label], 4) for label in predicted.labels]
    if isinstance(predicted.label, str):
        return predicted.label, chances[0]
    return "; ".join(predicted.labels) or None, "; ".join(map(str, chances)) or None


def beside(record: RawRow, names: Sequence[str], added: dict[str, Any]) -> dict[str, Any]:
    """The row's own fields as they were typed, and then the added ones."""
    own = record.whole or dict(zip(names, record.values or record.cells, strict=False))
    return dict(zip(distinct([*own, *added]), [*own.values(), *added.values()], strict=True))


def distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        numbered = (f"{name} ({number})" for number in range(2, len(names) + 2))
        taken[next(n for n in numbered if n not in taken) if name in taken else name] = None
    return list(taken)
