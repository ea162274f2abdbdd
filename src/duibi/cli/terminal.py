"""The terminal's output. Results go to stdout; notes and the progress display to stderr."""

import dataclasses
import io
import json
import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel
from rich import progress as bars
from rich.console import Console
from rich.table import Column
from rich.text import Text

from duibi.cli.tally import Running, Tally
from duibi.launch.progress import Progress
from duibi.wording import printable

if TYPE_CHECKING:
    from duibi.schema.record import Result

_UNWRAPPED = 1000  # columns; a table in a file or pipe need not fit a screen


class _RunTimeLeft(bars.TimeRemainingColumn):
    def render(self, task: bars.Task) -> Text:
        return super().render(task) if task.id else Text()  # the first row gives its own, in words


class Terminal(logging.Handler, Progress):
    def __init__(self, as_json: bool, debug: bool) -> None:
        super().__init__(logging.DEBUG if debug else logging.INFO)
        self.as_json = as_json
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would default to a code page
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        plain: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
        self.out = Console(
            file=sys.stdout, width=None if sys.stdout.isatty() else _UNWRAPPED, **plain
        )
        self.err = Console(stderr=True, **plain)
        self._bars = bars.Progress(
            bars.TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=56)
            ),
            bars.BarColumn(bar_width=None),
            bars.TaskProgressColumn(),
            _RunTimeLeft(),
            console=self.err,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._total = self._bars.add_task("", visible=False)
        self._rows: dict[str, bars.TaskID] = {}
        self._tally, self._at_once = Tally(), 1
        self._noted: set[str] = set()

    def __enter__(self) -> Self:
        logger = logging.getLogger("duibi")
        self._before = logger.level, logger.propagate
        logger.addHandler(self)
        logger.setLevel(self.level)
        logger.propagate = False
        sys.stdout = sys.stderr  # what a plugin or a user's model prints is no part of the result
        return self

    def __exit__(self, *_: object) -> None:
        self.hide_progress()
        sys.stdout = self.out.file
        logger = logging.getLogger("duibi")
        logger.removeHandler(self)
        logger.setLevel(self._before[0])
        logger.propagate = self._before[1]

    def emit(self, record: logging.LogRecord) -> None:
        if (note := self.format(record)) not in self._noted:
            self._noted.add(note)
            self.note(note, "yellow" if record.levelno >= logging.WARNING else "dim")

    def note(self, text: str, style: str | None = None) -> None:
        self.err.print("\n".join(map(printable, text.split("\n"))), style=style, soft_wrap=True)

    def json(self, value: Any) -> None:
        if isinstance(value, BaseModel):
            value = value.model_dump()
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = dataclasses.asdict(value)
        self.write(json.dumps(value))  # in ASCII, which no shell's redirection garbles

    def write(self, line: str) -> None:
        print(line, file=self.out.file)

    def planned(self, models: Sequence[str]) -> None:
        self._tally.left.update(models)

    def started(self, run: str, name: str, model: str) -> None:
        self._tally.running[run] = Running(model)
        self._rows[run] = self._bars.add_task(printable(name), total=None)
        self._at_once = max(self._at_once, len(self._rows))
        self._show_total()
        if self.err.is_terminal:
            self._bars.start()

    def advance(self, run: str, step: int, steps: int) -> None:
        self._tally.advance(run, step, steps)
        self._bars.update(self._rows[run], completed=step, total=steps)
        self._show_total()

    def finished(self, result: Result) -> None:
        self._tally.finish(result)
        if result.hash in self._rows:
            self._bars.remove_task(self._rows.pop(result.hash))
        summary = self._show_total()
        if result.error:
            self.note(f"{result.name} failed: {result.error} [{summary}]", "red")
        elif result.status == "trained" and not self.err.is_terminal:
            self.note(f"{result.name}: dev {result.metric} {result.dev_score:.4f} [{summary}]")

    def report(self, result: Result) -> None:
        if self.as_json:
            self.hide_progress()  # the two streams may share a screen
            self.json(result)
            self.out.file.flush()
            if self._rows and self.err.is_terminal:
                self._bars.start()

    def hide_progress(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def _show_total(self) -> str:
        summary, done = self._tally.summary(self._at_once), self._tally.statuses.total()
        total = done + self._tally.left.total()
        self._bars.update(
            self._total, description=summary, completed=done, total=total, visible=total > 1
        )
        return summary
