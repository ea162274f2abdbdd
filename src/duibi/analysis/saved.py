"""What the analysis is told of a finished run. `runs` fills it in from the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pydantic import TypeAdapter

from duibi.analysis.audit import Audit
from duibi.analysis.calibration import Chances
from duibi.analysis.features import Feature
from duibi.data import Annotation, Annotations, Label, Span
from duibi.errors import UserError


@dataclass(frozen=True, slots=True)
class Row:
    """A line of a run's predictions file."""

    text: str
    gold: Annotation
    label: Label | None = None
    in_train: bool = False
    line: int | None = None
    group: str | None = None
    text_pair: str | None = None
    spans: tuple[Span, ...] | None = None
    answers: tuple[str, ...] | None = None
    options: tuple[str, ...] | None = None
    outputs: tuple[str, ...] | None = None
    tally: tuple[float, ...] | None = None
    value: float | None = None

    @property
    def annotations(self) -> Annotations | None:
        if self.value is not None:
            return "values"
        if self.answers is not None:
            return "options" if self.options else "answers"
        if self.outputs is not None or self.tally is not None:
            return "outputs" if self.tally is None else "raw"
        return None if self.spans is None else "spans"

    @property
    def inputs(self) -> tuple[str, str | None, tuple[str, ...] | None]:
        return self.text, self.text_pair, self.options

    @property
    def predicted(self) -> Any:
        kinds = self.answers, self.outputs, self.tally, self.spans, self.label, self.value
        return next(each for each in kinds if each is not None)


_ROW = TypeAdapter(Row).validator


def read_rows(path: Path) -> list[Row]:
    try:
        with path.open("rb") as file:
            return list(map(_ROW.validate_json, file))
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is damaged. Delete its run, and train it again.") from error


@dataclass(frozen=True)
class Facts:
    """From the run's record."""

    parameters: int
    hardware: str
    max_len: int | None
    truncated: int  # training rows
    lost_share: float | None  # of their tokens
    unknown_share: float | None
    overrides: list[str] | None  # that train its setting again with any seed, if they are known
    is_from_frame: bool


class RunFiles(Protocol):
    """Read on demand, since most runs of a sweep are never shown. Each may raise UserError."""

    def facts(self) -> Facts: ...

    def digests(self) -> dict[str, str]:
        """Of each split's rows."""

    def predictions(self, split: str) -> list[Row]: ...

    def chances(self, split: str) -> Chances: ...

    def curve(self, name: str) -> list[tuple[int, float]]: ...

    def audit(self) -> Audit: ...

    def features(self) -> dict[str, list[Feature]]:
        """A linear model's strongest, by label; nothing for another model."""


@dataclass(frozen=True)
class ScoredRun:
    hash: str
    model: str
    group: str  # the hash without the seed and the fold
    scored_on: str  # a digest of the dev and test rows
    environment: str
    seed: int | None
    settings: Mapping[str, str]
    metrics: Mapping[str, float]
    files: RunFiles
    variants: tuple[str, ...] = ()  # the rows that a study named it for
    source: str | None = None  # a digest of the rows that were read, whatever their order
    column: str | None = None  # data.text, if it was given

    @property
    def folds(self) -> int | None:
        return int(self.settings["data.folds"]) if "data.folds" in self.settings else None

    @property
    def fold(self) -> int | None:
        return int(self.settings["data.fold"]) if "data.fold" in self.settings else None

    @property
    def data_seed(self) -> int:
        return int(self.settings.get("data.seed", 0))

    @property
    def part(self) -> tuple[str, int | None]:
        """Equal for runs with the same test rows."""
        return self.scored_on, self.fold

    @property
    def split(self) -> str:
        """The last one that has labels."""
        return "test" if any(name.startswith("test/") for name in self.metrics) else "dev"
