"""The `duibi` command. Its imports are late, so that `--help` is instant."""

import atexit
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from duibi.cli.arguments import parse_arguments
from duibi.errors import StoreError, UserError
from duibi.imports import importing, own_process

_WITHOUT_A_STORE = ("inspect", "predict", "words")  # in files that do not wait for MLflow


def run() -> NoReturn:
    """The process's own entry."""
    own_process()
    status = 1  # that of an uncaught error
    atexit.register(lambda: _exit_at_once(status))  # the first to be registered runs last
    try:
        status = main()
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    sys.exit(status)


def _exit_at_once(status: int) -> NoReturn:
    """Skips the interpreter's teardown, which takes seconds once torch is loaded."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # a closed pipe or a full disk, so some output is lost
            status = status or 1
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if not arguments.debug:  # they log what they also raise, which duibi then explains
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    try:
        return _run_command(arguments)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second one would only add a traceback
        print("Interrupted. Finished runs are kept.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run_command(arguments: Namespace) -> int:
    file = arguments.command if arguments.command in _WITHOUT_A_STORE else "commands"
    if any(getattr(arguments, flag, None) for flag in ("cfg", "info", "shell_completion")):
        file = "hydra_flags"
    with importing():
        from duibi.cli.terminal import Terminal

        command = getattr(import_module(f"duibi.cli.{file}"), arguments.command)
    with Terminal(arguments.json, arguments.debug) as terminal:
        try:
            return command(arguments, terminal)
        except (UserError, StoreError) as error:
            if arguments.debug:
                raise
            terminal.hide_progress()
            is_store = isinstance(error, StoreError)
            advice = " Mend that and launch again; finished runs are kept." if is_store else ""
            terminal.note(f"Error: {error}{advice}", "red")
            return 1 if is_store else 2
