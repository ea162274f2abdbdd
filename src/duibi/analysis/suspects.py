"""The training rows whose label a model that never saw them finds least likely."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from duibi.data import Example


class Suspect(BaseModel):
    """A row that may be mislabelled. `doubt` is 1 less its label's chance, or a value's error."""

    line: int | None
    text: str
    text_pair: str | None
    label: Any  # a Label, or a value
    predicted: Any
    doubt: float


def rank_suspects(
    gold: Sequence[Example], predicted: Sequence[Example], most: int
) -> list[Suspect]:
    ranked = sorted(zip(gold, predicted, strict=True), key=lambda rows: -_doubt(*rows))
    return [
        Suspect(
            line=row.line,
            text=row.text,
            text_pair=row.text_pair,
            label=row.annotation,
            predicted=found.annotation,
            doubt=_doubt(row, found),
        )
        for row, found in ranked[:most]
    ]


def _doubt(gold: Example, predicted: Example) -> float:
    if gold.value is not None and predicted.value is not None:
        return abs(gold.value - predicted.value)
    chances = predicted.probabilities or {}
    if isinstance(gold.label, str):
        # A class too small to be in the other folds says nothing against its rows.
        return 1 - chances.get(gold.label, 1.0)
    return max(abs((label in gold.labels) - chance) for label, chance in chances.items())
