"""With real worker processes."""

import os
import signal

import psutil
import pytest
from samples import finish, start, wait_for

import duibi
from duibi.store.store import Store

pytestmark = [pytest.mark.workers, pytest.mark.skipif(os.name == "nt", reason="POSIX signals")]
DATA = "data.train=reviews.csv"


def is_gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_two_workers_give_the_weights_of_one_process(project, small, monkeypatch):
    monkeypatch.setattr("duibi.launch.pool.Slot.stores_aside", True)  # as on a GPU
    sweep = [*small["bert"], "model=tfidf_lr,lstm,bert", "seed=0,1", "runtime.threads=1"]
    before = psutil.Process().children()
    results = duibi.multirun(*sweep, "runtime.runs_per_device=2")
    owners = {run.data.tags["duibi.owner"] for run in Store.open().runs("")}
    assert len(owners) == 2
    assert all(result.cost.shared_device for result in results)
    assert "shared their device" in " ".join(duibi.compare().cautions)
    assert [r.model for r in results] == ["tfidf_lr"] * 2 + ["lstm"] * 2 + ["bert"] * 2
    assert all(duibi.reproduce(result.hash).match for result in results[1:])
    assert set(psutil.Process().children()) <= set(before)


def test_each_fault_fails_its_own_run(own_project, cli):
    faults = "model.encoder.module.fault=memory,no_number,death,config,none"
    ran = cli("train", "-m", "--json", DATA, "model=faulty", faults, code=1)
    assert [line["status"] for line in ran.lines] == ["failed"] * 4 + ["trained"]
    reasons = ["out of memory", "diverged", "killed by SIGKILL", "this module dislikes"]
    summary = ran.err.partition("4 of 5 runs failed")[2]
    for line, reason in zip(ran.lines, reasons, strict=False):
        run = Store.open().client.get_run(line["run_id"])
        assert run.info.status == "FAILED"
        assert reason in run.data.tags["duibi.error"]
        assert reason in summary


def test_a_run_that_is_stored_while_the_next_one_trains_is_whole(own_project, cli, monkeypatch):
    """As on a GPU. The second run kills the worker, perhaps before the first has been stored."""
    monkeypatch.setattr("duibi.launch.pool.Slot.stores_aside", True)
    faults = "model.encoder.module.fault=none,death"
    ran = cli("train", "-m", "--json", DATA, "model=faulty", faults, code=1)
    assert [line["status"] for line in ran.lines] == ["trained", "failed"]
    assert not Store.open().runs("status = 'RUNNING'")
    assert duibi.reproduce(ran.lines[0]["hash"], trust=True).match


@pytest.mark.parametrize("how", ["Ctrl-C", "SIGKILL"])
def test_stopping_a_sweep_leaves_no_process(own_project, how):
    faults = "model.encoder.module.fault=sleep,none"
    sweep = start("train", "-m", DATA, "model=faulty", faults, start_new_session=True)
    wait_for((own_project / "sleep.started").exists)
    workers = sweep.children(recursive=True)
    if how == "Ctrl-C":
        os.killpg(sweep.pid, signal.SIGINT)
    else:
        sweep.kill()
    _, err = sweep.communicate(timeout=60)
    assert workers
    wait_for(lambda: all(map(is_gone, workers)), seconds=30)
    assert "Traceback" not in err
    if how == "Ctrl-C":
        assert sweep.returncode == 130
        assert [run.info.status for run in Store.open().runs("")] == ["KILLED"]


def test_two_sweeps_train_a_shared_hash_once(project, small):
    sweep = ["train", "-m", "--json", *small["lstm"], "seed=0,1,2", "runtime.threads=1"]
    first, second = map(finish, [start(*sweep), start(*sweep)])
    assert [line["run_id"] for line in first] == [line["run_id"] for line in second]
    assert [line["status"] for line in first + second].count("trained") == 3
    assert len(Store.open().runs("status = 'FINISHED'")) == 3


@pytest.mark.gpu
def test_runs_that_share_a_gpu_have_the_weights_that_they_have_alone(project, small):
    sweep = [*small["bert"], "model=lstm,bert", "seed=0,1", "runtime.devices=0"]
    for result in duibi.multirun(*sweep, "runtime.runs_per_device=2"):
        assert duibi.show(result.hash).environment.device == "cuda:0"
        assert duibi.reproduce(result.hash).match
