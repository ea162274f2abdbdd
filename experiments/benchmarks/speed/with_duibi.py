"""duibi, as `duibi train` and `duibi.predict` run it."""

import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from contender import Stopwatch, TimedEnoughError, serve

import duibi
from duibi.launch.progress import Progress
from duibi.workflows.train import launch_runs


def step(overrides, skip, steps, **_):
    import_module("duibi.launch.session")  # the libraries are no part of a run's memory
    from duibi.training.modules import GradientModule

    stopwatch = Stopwatch(skip, steps)

    class Timing(Progress):
        def advance(self, run, step, steps):
            stopwatch.step(step)

    start = GradientModule.on_train_start
    watching = patch.object(GradientModule, "on_train_start", autospec=True, side_effect=start)
    # In this process, so that the stopwatch can wait for the GPU.
    with watching as started, suppress(TimedEnoughError):
        [result] = launch_runs([*overrides, "runtime.isolate=false"], False, Timing())
        raise SystemExit(f"The run ended before it was timed: {result.error}")
    return stopwatch.found | {"replayed": started.call_args.args[0].is_replayed}


def predict(model, texts, **_):
    duibi.predict(model, ["好"])
    started = time.perf_counter()
    duibi.predict(model, Path(texts))
    return {"time": time.perf_counter() - started}


serve(step, predict)
