"""The `duibi` command. Its imports are late, so that `--help` is instant."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from duibi.cli.arguments import parse_arguments
from duibi.imports import importing


def run() -> NoReturn:
    """The process's own entry. It ends without sweeping up what the system is about to take."""
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if not arguments.debug:  # they log what they also raise, which duibi then explains
        os.environ.setdefault("HF_HUB_VERBOSITY", "error")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    try:
        with importing():
            from duibi.cli.commands import run_command

        return run_command(arguments)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second one would only add a traceback
        print("Interrupted. Finished runs are kept.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
