"""A run's weights, which may be deleted to save room and brought back by `reproduce`."""

import shutil
from collections import defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from statistics import fmean

from mlflow.entities import Run
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from duibi.runs.config.plan import Job
from duibi.runs.record import Result
from duibi.runs.tracking.store import PRUNABLE, Store, local_folder
from duibi.training import MODEL, WEIGHTS

_PATH = f"{MODEL}/{WEIGHTS}"


def has_weights(store: Store, run: Run) -> bool:
    return any(file.path == _PATH for file in store.client.list_artifacts(run.info.run_id, MODEL))


def delete_weights(store: Store, run: Run) -> None:
    if has_weights(store, run):
        get_artifact_repository(run.info.artifact_uri, store.uri).delete_artifacts(_PATH)


def restore_weights(store: Store, run: Run, file: Path) -> None:
    """Whole or not at all: a server renames an upload into place too."""
    if folder := local_folder(run):
        partial = folder / f"{_PATH}.partial"
        shutil.move(file, partial)
        partial.replace(folder / _PATH)
    else:
        store.client.log_artifact(run.info.run_id, str(file), MODEL)
    store.client.set_tag(run.info.run_id, PRUNABLE, "false")


class Pruner:
    """Deletes a setting's weights once all its seeds are in and another setting has beaten it.

    Only runs that were trained with `runtime.keep_weights=best` are ever touched.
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
            if run.data.tags.get(PRUNABLE) == "true":
                delete_weights(self.store, run)
