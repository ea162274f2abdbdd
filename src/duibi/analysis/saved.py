"""What the analysis is told of a finished run. `store` fills it in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter

from duibi.analysis.audit import Audit
from duibi.analysis.calibration import Chances
from duibi.analysis.features import Feature
from duibi.data import Annotation, Example
from duibi.errors import UserError


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction(Example):
    """A line of a run's predictions file: the predicted example, beside its gold annotation."""

    gold: Annotation
    in_train: bool = False
    scores: Mapping[str, float] | None = None  # by the metrics under `task.metrics`
    # Left unread, since with many classes they are most of the file. `Chances` reads them.
    probabilities: None = field(default=None, init=False)

    @property
    def inputs(self) -> tuple[str, str | None, tuple[str, ...] | None]:
        return self.text, self.text_pair, self.options


_PREDICTION = TypeAdapter(Prediction).validator


def read_predictions(path: Path) -> list[Prediction]:
    try:
        with path.open("rb") as file:
            return list(map(_PREDICTION.validate_json, file))
    except (OSError, ValueError) as error:
        raise UserError(f"{path} is damaged. Delete its run, and train it again.") from error


@dataclass(frozen=True)
class Facts:
    """What the analysis needs of a run's record."""

    parameters: int
    hardware: str
    max_len: int | None
    truncated: int  # training rows
    lost_share: float | None  # of their tokens
    unknown_share: float | None
    overrides: list[str] | None  # that train its setting again with any seed, if they are known
    is_from_frame: bool


class RunFiles(Protocol):
    """A run's files, read on demand since most runs are never shown. Each may raise UserError."""

    def facts(self) -> Facts: ...

    def digests(self) -> dict[str, str]:
        """The digest of each split's rows."""

    def predictions(self, split: str) -> list[Prediction]: ...

    def chances(self, split: str) -> Chances: ...

    def curve(self, name: str) -> list[tuple[int, float]]: ...

    def audit(self) -> Audit: ...

    def features(self) -> dict[str, list[Feature]]:
        """A linear model's strongest features, by label; nothing for another model."""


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
        """Its split and fold, which are equal for runs with the same test rows."""
        return self.scored_on, self.fold

    @property
    def split(self) -> str:
        """The last split that has labels."""
        return "test" if any(name.startswith("test/") for name in self.metrics) else "dev"
