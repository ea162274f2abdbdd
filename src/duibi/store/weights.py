"""A run's weights, which may be deleted to save room and brought back by `reproduce`."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from statistics import fmean

from mlflow.entities import Run

from duibi.schema.job import Job
from duibi.schema.record import Result
from duibi.store.faults import DeniedError
from duibi.store.store import PRUNABLE, Store
from duibi.training import MODEL, WEIGHTS

log = logging.getLogger(__name__)

_PATH = f"{MODEL}/{WEIGHTS}"


def has_weights(store: Store, run: Run) -> bool:
    return store.files(run).has(_PATH)


def delete_weights(store: Store, run: Run) -> None:
    store.files(run).delete(_PATH)


def is_prunable(run: Run) -> bool:
    return run.data.tags.get(PRUNABLE) == "true"


def keep_weights(store: Store, run: Run) -> None:
    """Exempts a run's weights from deletion, if this user may change the run."""
    if is_prunable(run):
        with suppress(DeniedError):
            store.client.set_tag(run.info.run_id, PRUNABLE, "false")


class WeightCleaner:
    """Deletes a setting's weights once all its seeds are in and another setting has beaten it.

    Only runs that were trained in the job's experiment, with `runtime.keep_weights=best`, are
    ever touched.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.awaited: dict[str, set[str]] = defaultdict(set)  # hashes, by group
        self.groups: dict[Hashable, dict[str, dict[str, Result]]] = defaultdict(dict)

    def expect(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            self.awaited[job.group].add(job.hash)

    def add(self, job: Job, result: Result) -> None:
        if job.settings.runtime.keep_weights == "all" or job.hash not in self.awaited[job.group]:
            return
        self.awaited[job.group].remove(job.hash)
        rivals = self.groups[job.contest]
        if not result.error:
            rivals.setdefault(job.group, {})[job.hash] = result  # a search may repeat a hash
        settled = [group for group in self.awaited if group in rivals and not self.awaited[group]]
        # As in `compare`: most seeds, then best on dev. The sort is stable, so the earliest wins.
        scores = {group: [each.objective for each in rivals[group].values()] for group in settled}
        settled.sort(key=lambda group: (-len(scores[group]), -fmean(scores[group])))
        for beaten in (each for group in settled[1:] for each in rivals.pop(group).values()):
            run = self.store.client.get_run(beaten.run_id)
            is_here = run.info.experiment_id == self.store.use_experiment(beaten.experiment)
            try:
                if is_here and is_prunable(run):
                    delete_weights(self.store, run)
            except DeniedError as error:  # a server lets only an experiment's managers delete
                log.warning("The weights of %s stay. %s", beaten.name, error)
