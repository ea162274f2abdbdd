"""How a launch tells its caller what is going on. Notes in words go to the `duibi` logger."""

from collections.abc import Callable
from dataclasses import dataclass

from duibi.runs.record import Result


class Progress:
    """Shows nothing; a display overrides what it needs."""

    def planned(self, runs: int) -> None:
        """This many more runs are to come."""

    def started(self, name: str) -> None:
        """A run begins to train."""

    def advance(self, step: int, steps: int) -> None:
        """The current run has taken `step` of its optimizer steps."""

    def finished(self, result: Result) -> None:
        """A run was trained, was reused or failed."""


@dataclass(frozen=True)
class Watch:
    """The Observer that training reports to."""

    advance: Callable[[int, int], None]
    record: Callable[[dict[str, float], int], None] = lambda values, step: None
