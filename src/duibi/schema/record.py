"""What is kept of a run. A record holds settings, digests, labels and scores, but no text."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from duibi.analysis.audit_text import seen_rows
from duibi.data import Span
from duibi.data.dataset import Leak
from duibi.errors import UserError
from duibi.metrics import scale_of
from duibi.schema.checked import flatten
from duibi.schema.environment import Environment
from duibi.schema.job import Job
from duibi.schema.settings import Settings, paths_in

RECORD, AUDIT, REPORT = "run.json", "audit.json", "report.html"
TRAINED_ON = "trained_on.npy"  # a fingerprint of each training text
FORMAT = 1
UNSEEN = "test_unseen/"  # scores on the test rows that are new to the model


def predictions_file(split: str) -> str:
    return f"predictions_{split}.jsonl"


def rows_file(split: str) -> str:
    """The artifact that holds a split's rows, in a run that keeps them."""
    return f"rows_{split}.jsonl"


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps(row, ensure_ascii=False, default=Span.content) + "\n" for row in rows
        )


class Cost(BaseModel):
    train_seconds: float  # what the run would take alone, so with feature_seconds in it
    feature_seconds: float
    peak_memory_mb: float
    rows_per_second: float | None = None  # from text to label, on the test rows
    latency_ms: float | None = None  # the same for one row alone
    model_mb: float | None = None  # its weights and vocabulary, on disk
    shared_device: bool | None = None  # true if other runs may have slowed it
    busy_machine: bool | None = None  # true if other programs did


class Split(BaseModel):
    digest: str
    path: str | None  # of the user's file, where one was given for this split
    skipped: int
    truncated: int  # rows
    lost_share: float | None = None  # of the tokens


class Pretrained(BaseModel):
    digest: str
    revision: str | None
    path: str | None  # where a folder was given
    run: Record | None = None  # where a pre-training run was


class Training(BaseModel):
    best_epoch: int
    steps: int
    max_len: int | None
    unknown_share: float | None
    parameters: int
    replayed: bool | None = None  # whether its steps ran as CUDA graphs


def leak_note(run: Record | Result) -> str | None:
    """A sentence on the leaks that flatter the run's test scores, if there are any."""
    if run.seen and any(name.startswith("test/") for name in run.metrics):
        return seen_rows(run.seen, run.rows["test"])
    if any(name.startswith(UNSEEN) for name in run.metrics):  # its record gives no causes
        return "Some test texts are also in train. Go by test_unseen, which scores the others."
    return None


class Record(BaseModel):
    """What `duibi show --json` prints: enough to reproduce the run without its store."""

    format: int = FORMAT
    hash: str
    run_id: str
    name: str
    config: Settings
    overrides: list[str] | None = None  # that it was given; None in a run stored without them
    rows: dict[str, int]
    seen: dict[Leak, int] = {}  # the test rows that test_unseen leaves out, by cause
    splits: dict[str, Split]
    pretrained: Pretrained | None
    teacher: Record | None = None
    folds_group: str | None = None  # with folds: what its setting's other folds have too
    places: dict[str, str | list[str]] = {}  # the full paths of its other files, by setting
    training: Training
    metrics: dict[str, float]
    cost: Cost
    weights_sha256: str
    environment: Environment

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            values = json.loads(path.read_bytes())  # PowerShell's > writes UTF-16
            if values["format"] > FORMAT:
                raise UserError(f"{path} was written by a newer duibi. Upgrade duibi to read it.")
            return cls.model_validate(values)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(
                f"{path} is not a readable run record. "
                "Make one with: duibi show HASH --json > run.json"
            ) from error

    @property
    def inputs(self) -> list[Path]:
        """The files that this run, its teacher and its pre-training were trained from."""
        found = [*self.places.values(), *(split.path for split in self.splits.values())]
        found.append(self.pretrained.path if self.pretrained else None)
        earlier = filter(None, [self.teacher, self.pretrained.run if self.pretrained else None])
        own = [path for each in found for path in paths_in(each)]
        return [*self.config.inputs, *own, *(path for run in earlier for path in run.inputs)]

    @property
    def scores(self) -> dict[str, float]:
        """The metrics, with those on unseen test rows first."""
        return dict(sorted(self.metrics.items(), key=lambda each: not each[0].startswith(UNSEEN)))

    def differences(self, other: Record) -> dict[str, tuple[Any, Any]]:
        left_out = {"teacher", "folds_group", "overrides"}
        ours, theirs = (flatten(each.model_dump(exclude=left_out)) for each in (self, other))
        pairs = {key: (ours.get(key), theirs.get(key)) for key in ours | theirs}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


class Result(BaseModel):
    """What `duibi train --json` prints for each run."""

    hash: str
    run_id: str
    status: Literal["trained", "reused", "failed"]
    name: str
    model: str
    experiment: str
    metric: str
    rows: dict[str, int]
    seen: dict[Leak, int] = {}
    weights_sha256: str | None = None
    metrics: dict[str, float] = {}
    cost: Cost | None = None
    error: str | None = None

    @classmethod
    def of(cls, job: Job, status: Any, run_id: str, outcome: Record | str) -> Self:
        """The result of a job. `outcome` is the run's record, or why it failed."""
        if isinstance(outcome, str):
            details: dict[str, Any] = {"error": outcome}
        else:
            details = outcome.model_dump(include={"weights_sha256", "seen", "metrics", "cost"})
        return cls(
            hash=job.hash,
            run_id=run_id,
            status=status,
            name=job.name,
            model=job.settings.model.name,
            experiment=job.experiment,
            metric=job.settings.metric,
            rows=job.dataset.rows,
            **details,
        )

    def score(self, name: str) -> float | None:
        """A score by name. If no test row leaked, `test_unseen/…` is the test score."""
        if name not in self.metrics and not self.seen:
            name = name.replace(UNSEEN, "test/")
        return self.metrics.get(name)

    @property
    def dev_score(self) -> float:
        return self.metrics.get(f"dev/{self.metric}", float("nan"))

    @property
    def objective(self) -> float:
        """What sweeps maximise, so an error is negated."""
        return scale_of(self.metric).sign * self.dev_score
