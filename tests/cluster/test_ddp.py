import json

import psutil
import pytest
import torch

import duibi
from duibi.launch.progress import Progress
from duibi.store.store import Store
from duibi.workflows.train import launch_runs

TWO = ["runtime.processes=2", "runtime.devices=cpu", "runtime.precision=fp32"]


def predictions(result):
    store = Store.open()
    with store.artifact(store.find(result.run_id), "predictions_test.jsonl") as path:
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_two_processes_learn_what_one_does_and_count_each_row_once(project, small):
    # 83 rows in steps of 41 leave a last step of one row, and so one process with none.
    plain = [*small["bert"], "model.encoder.dropout=0", "data.limit=83", "batch_size=41"]
    plain += ["data.test=reviews.csv", "data.dev=reviews.csv"]
    one = duibi.train(*plain, *TWO[1:])
    before = psutil.Process().children()  # such as the resource tracker of multiprocessing
    two = duibi.train(*plain, *TWO)
    assert (two.status, two.hash) == ("trained", one.hash), two.error
    assert duibi.show(two.hash).environment.processes == 2
    assert [row["line"] for row in predictions(two)] == list(range(2, 122))
    for ours, theirs in zip(predictions(two), predictions(one), strict=True):
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-4)
    assert psutil.Process().children() == before


def test_ranks_that_end_with_different_weights_fail_the_run(project, small, monkeypatch):
    reduce = torch.distributed.all_reduce
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda x, **how: reduce(x.clone(), **how))
    assert "ended with different weights" in duibi.train(*small["lstm"], *TWO).error


def test_a_shared_run_resumes_and_reproduces(project, small):
    class Stopping(Progress):
        def advance(self, run, step, steps):
            if step == 9:
                raise KeyboardInterrupt

    overrides = [*small["lstm"], *TWO, "runtime.checkpoint_seconds=0"]
    with pytest.raises(KeyboardInterrupt):
        launch_runs(overrides, False, Stopping())
    assert list(project.glob("mlruns/unfinished/*/checkpoint.pt"))
    resumed = duibi.train(*overrides)
    assert duibi.reproduce(resumed.hash).match


def test_a_fault_in_the_second_process_is_given_as_the_reason(own_project):
    faulty = ["data.train=reviews.csv", "model=faulty", "model.encoder.module.fault=second_memory"]
    assert "out of memory" in duibi.train(*faulty, *TWO).error
