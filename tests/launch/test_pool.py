"""The pool with a real worker process. Its faults are tested in tests/cluster."""

import psutil
import pytest

import duibi
from duibi.launch.progress import Progress
from duibi.store import owners
from duibi.store.store import OWNER, Store
from duibi.workflows.train import launch_runs


class Started(Progress):
    def __init__(self):
        self.names = []

    def started(self, run, name, model):
        self.names.append(name)


@pytest.mark.workers
def test_one_worker_trains_a_sweep_to_the_same_weights_and_then_ends(project, small, monkeypatch):
    monkeypatch.setattr("duibi.launch.pool.Slot.stores_aside", True)  # as on a GPU
    before, progress = psutil.Process().children(), Started()
    sweep = [*small["lstm"], "seed=0,1", "runtime.threads=1", "runtime.devices=cpu"]
    results = launch_runs(sweep, multirun=True, progress=progress)
    assert [result.status for result in results] == ["trained", "trained"]
    assert progress.names == [result.name for result in results]
    [owner] = {run.data.tags[OWNER] for run in Store.open().runs("")}
    assert owner != owners.this_process()
    assert set(psutil.Process().children()) <= set(before)
    assert duibi.reproduce(results[1]).match
