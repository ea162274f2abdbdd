"""Estimates for a dry run: a run's time from its first steps, and the size of its files."""

import time

from pydantic_core import to_json

from duibi.schema.job import Job
from duibi.training.model import Model

_FORWARD_SHARE = 1 / 3  # of a training step's time
_FEWEST_STEPS, _FEWEST_SECONDS = 5, 2.0


class TimedEnoughError(Exception):
    """Ends a training whose speed is known."""


class Stopwatch:
    def __init__(self) -> None:
        self.times: list[float] = []
        self.steps = 0

    def advance(self, step: int, steps: int) -> None:
        self.steps = steps
        self.times.append(time.perf_counter())
        if _FEWEST_STEPS <= step < steps and self.times[-1] - self.times[1] > _FEWEST_SECONDS:
            raise TimedEnoughError

    def seconds_left(self, job: Job) -> float:
        taken = len(self.times) - 1
        if taken in (0, self.steps):  # a baseline takes no step
            return 0.0
        first = max(1, taken // 3)  # the first steps set libraries up and capture graphs
        a_step = (self.times[-1] - self.times[first]) / (taken - first)
        rows, epochs = job.dataset.rows, job.settings.epochs or 1
        scored = (rows["dev"] * epochs + rows["test"]) / (len(job.dataset.train) * epochs)
        return a_step * (self.steps - taken + self.steps * scored * _FORWARD_SHARE)


def run_bytes(job: Job, model: Model) -> int:
    rows = [*job.dataset.splits["dev"], *job.dataset.splits["test"]]
    a_row = 80 + sum(len(label.encode()) + 26 for label in job.dataset.labels)
    predictions = sum(len("".join(row.texts).encode()) + a_row for row in rows)
    state = to_json(model.featurizer.state())
    copies = 2 if job.dataset.spec.leaves_encoder else 1  # which is kept beside the model
    return copies * model.weight_bytes() + len(state) + predictions
