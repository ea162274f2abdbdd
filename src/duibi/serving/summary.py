"""What an export says of itself: its checks, and how much it answers."""

from dataclasses import dataclass, field

from duibi.metrics import scale_of
from duibi.table import TextTable, table
from duibi.wording import megabytes, percent, roughly


@dataclass(frozen=True)
class Check:
    """One engine on the checked rows. `agreement` is the share that it answers as PyTorch does."""

    engine: str
    score: float
    agreement: float
    rows_per_second: float
    mb: float


@dataclass
class Export:
    hash: str
    folder: str
    metric: str
    transformers: bool = False  # whether its pipeline loads the folder
    accuracy: float | None = None
    coverage: float | None = None  # of dev, at that accuracy
    test_rows: int | None = None  # that are labelled and new to the model
    test_coverage: float | None = None  # the share of them that it answers
    test_accuracy: float | None = None  # of those answers
    checked_on: str | None = None
    checks: list[Check] = field(default_factory=list)

    def abstaining(self) -> str:
        """What was asked of it with `--accuracy`, and what it did on its test rows."""
        asked = (
            f"It abstains where it is unsure, aiming at {percent(self.accuracy)}% right, "
            f"and so answers {percent(self.coverage)}% of dev."
        )
        if not self.test_rows:
            return f"{asked} The run has no new labelled test rows to check that on."
        if self.test_accuracy is None:
            return f"{asked} It answers none of the {self.test_rows:,} new test rows."
        is_short = self.test_accuracy < (self.accuracy or 0)
        return (
            f"{asked} Of the {self.test_rows:,} new test rows it answers "
            f"{percent(self.test_coverage)}%, with {percent(self.test_accuracy)}% right"
            f"{', which is short of that aim' if is_short else ''}."
        )

    def table(self) -> TextTable:
        show = scale_of(self.metric).show
        header = ["engine", self.metric, "% as pytorch", "rows/s", "size"]
        rows = [
            [
                c.engine,
                show(c.score),
                percent(c.agreement),
                roughly(c.rows_per_second),
                megabytes(c.mb),
            ]
            for c in self.checks
        ]
        return table(f"Checked on {self.checked_on}", header, rows, "engine")
