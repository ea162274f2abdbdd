"""Results go to stdout; notes and the one progress display go to stderr."""

import dataclasses
import io
import json
import logging
import sys
from typing import Any, Self

from pydantic import BaseModel
from rich import progress as bars
from rich.console import Console
from rich.table import Column

from duibi.runs.progress import Progress
from duibi.runs.record import Result

_UNWRAPPED = 1000  # columns; a table in a file or pipe need not fit a screen


def printable(text: object) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() else " " for c in str(text))


class Terminal(logging.Handler, Progress):
    def __init__(self, as_json: bool, debug: bool) -> None:
        super().__init__(logging.DEBUG if debug else logging.INFO)
        self.as_json = as_json
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would default to a code page
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        plain: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}
        self.out = Console(width=None if sys.stdout.isatty() else _UNWRAPPED, **plain)
        self.err = Console(stderr=True, **plain)
        self._bars = bars.Progress(
            bars.TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=48)
            ),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
            console=self.err,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
        )
        self._bar = self._bars.add_task("")
        self._done = self._runs = 0
        self._noted: set[str] = set()

    def __enter__(self) -> Self:
        logger = logging.getLogger("duibi")
        self._before = logger.level, logger.propagate
        logger.addHandler(self)
        logger.setLevel(self.level)
        logger.propagate = False
        return self

    def __exit__(self, *_: object) -> None:
        self.hide_progress()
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

    def json(self, value: Any, indent: int | None = None) -> None:
        if isinstance(value, BaseModel):
            value = value.model_dump()
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = dataclasses.asdict(value)
        print(json.dumps(value, ensure_ascii=False, indent=indent))

    def planned(self, runs: int) -> None:
        self._runs += runs

    def started(self, name: str) -> None:
        self._bars.reset(self._bar, description=printable(self._count() + name))
        if self.err.is_terminal:
            self._bars.start()

    def advance(self, step: int, steps: int) -> None:
        self._bars.update(self._bar, completed=step, total=steps)

    def finished(self, result: Result) -> None:
        self.hide_progress()
        if result.error:
            self.note(f"{self._count()}{result.name} failed: {result.error}", "red")
        elif result.status == "trained" and not self.err.is_terminal:
            self.note(f"{self._count()}{result.name}: dev {result.metric} {result.objective:.4f}")
        self._done += 1
        if self.as_json:
            self.json(result)
            sys.stdout.flush()

    def hide_progress(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def _count(self) -> str:
        return f"[{self._done + 1}/{self._runs}] " if self._runs > 1 else ""
