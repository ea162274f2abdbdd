import io
import json
import subprocess
import sys
import time

import pytest
import torch
from samples import plan

import duibi
from duibi.config.software import Software
from duibi.launch.progress import Progress
from duibi.launch.worker import Worker
from duibi.store import owners
from duibi.store.store import Store
from duibi.store.tracker import Tracker
from duibi.workflows.train import launch_runs

EVERY_STEP = "runtime.checkpoint_seconds=0"


class Watching(Progress):
    def __init__(self, stop_at=None):
        self.stop_at, self.steps = stop_at, []

    def advance(self, run, step, steps):
        self.steps.append(step)
        if step == self.stop_at:
            raise KeyboardInterrupt


def stop(overrides, at):
    with pytest.raises(KeyboardInterrupt):
        launch_runs([*overrides, EVERY_STEP], False, Watching(at))


def curves(result):
    client = Store.open().client
    keys = ("train/loss", "train/lr", "epoch/dev_macro_f1", "epoch/train_loss")
    return [[(p.step, p.value) for p in client.get_metric_history(result.run_id, k)] for k in keys]


@pytest.mark.parametrize("model", ["lstm", "bert"])
def test_a_run_stopped_within_and_between_epochs_ends_the_same(project, small, model):
    overrides = [*small[model], "epochs=4", "batch_size=8", "accumulate=2"]  # 6 steps an epoch
    undisturbed = duibi.train(*overrides)
    expected = curves(undisturbed)
    Store.open().client.delete_run(undisturbed.run_id)

    for step in (4, 7, 21):
        stop(overrides, step)
    [resumed] = launch_runs(overrides, False, watching := Watching())
    assert watching.steps == [20, 21, 22, 23, 24]
    assert resumed.weights_sha256 == undisturbed.weights_sha256
    assert (resumed.metrics, curves(resumed)) == (undisturbed.metrics, expected)
    assert list((project / "mlruns/unfinished").iterdir()) == []


@pytest.mark.parametrize("change", ["damaged", "other threads"])
def test_a_checkpoint_that_could_give_other_weights_is_not_used(project, small, change):
    stop([*small["lstm"], "runtime.threads=1"], at=5)
    [checkpoint] = project.glob("mlruns/unfinished/*/checkpoint.pt")
    if change == "damaged":
        checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    threads = f"runtime.threads={1 if change == 'damaged' else 2}"
    [result] = launch_runs([*small["lstm"], threads], False, watching := Watching())
    assert (result.status, watching.steps[0]) == ("trained", 0)


def test_ctrl_c_while_a_checkpoint_is_written_stops_the_run(project, small, monkeypatch):
    class Interrupted(io.BytesIO):
        def write(self, data):
            if self.tell() > 2000:
                self.seek(0)
                raise KeyboardInterrupt
            return super().write(data)

    save = torch.save
    monkeypatch.setattr(torch, "save", lambda state, _: save(state, Interrupted()))
    with pytest.raises(KeyboardInterrupt):
        duibi.train(*small["lstm"], EVERY_STEP)


def test_a_short_run_writes_no_checkpoint(project, small, monkeypatch):
    monkeypatch.setattr("torch.save", lambda *_: pytest.fail("a checkpoint was written"))
    assert duibi.train(*small["lstm"]).status == "trained"


def test_runs_of_dead_processes_are_put_right_and_live_ones_left(project, small):
    store, job = Store.open(), plan(*small["lstm"])
    gone = subprocess.Popen([sys.executable, "-c", ""])
    gone.wait()
    machine, *_ = json.loads(owners.this_process())
    now = time.time()
    cases = {
        "ours": ({}, "RUNNING"),
        "dead": ({"duibi.owner": json.dumps([machine, gone.pid, now])}, "KILLED"),
        "remote": ({"duibi.owner": '["far", 1, 0]', "duibi.heartbeat": now}, "RUNNING"),
        "silent": ({"duibi.owner": '["far", 1, 0]', "duibi.heartbeat": now - 999}, "KILLED"),
    }
    runs = {name: Tracker(store, job).run_id for name in cases}
    for name, (tags, _) in cases.items():
        for key, value in tags.items():
            store.client.set_tag(runs[name], key, value)
    foreign = store.client.create_run(store.use_experiment("reviews")).info.run_id

    duibi.train(*small["tfidf_lr"])
    statuses = {name: store.client.get_run(run).info.status for name, run in runs.items()}
    assert statuses == {name: status for name, (_, status) in cases.items()}
    assert store.client.get_run(foreign).info.status == "RUNNING"


@pytest.mark.parametrize("rival_starts", ["before the look", "after it"])
def test_a_hash_that_another_process_has_is_not_trained(project, small, monkeypatch, rival_starts):
    job, worker = plan(*small["tfidf_lr"]), Worker(Software(), Progress())
    rival = Tracker(worker.store, job)
    if rival_starts == "after it":
        looks = iter([lambda *_: set(), owners.in_progress])
        monkeypatch.setattr("duibi.launch.worker.in_progress", lambda *a: next(looks)(*a))
    assert worker.run_job(job) is None
    assert [run.info.run_id for run in worker.store.runs("")] == [rival.run_id]
