"""How a launch tells its caller what is going on. Notes in words go to the `duibi` logger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duibi.schema.record import Result


class Progress:
    """Receives a launch's progress, and shows nothing unless subclassed. `run` is a hash."""

    def planned(self, models: Sequence[str]) -> None:
        """A further run of each of these models is to come."""

    def started(self, run: str, name: str, model: str) -> None:
        """A run begins to train."""

    def advance(self, run: str, step: int, steps: int) -> None:
        """The run has taken `step` of its optimizer steps."""

    def finished(self, result: Result) -> None:
        """A run was trained, was reused or failed."""

    def report(self, result: Result) -> None:
        """A result is ready. These calls come in the order in which the results are returned."""


@dataclass(frozen=True)
class Watch:
    """The Observer that training reports to."""

    advance: Callable[[int, int], None] = lambda step, steps: None
    record: Callable[[dict[str, float], int], None] = lambda values, step: None
