import errno
import shutil
import socket

import pytest
import sqlalchemy
from samples import plan

import duibi
from duibi.runs.tracking.store import Store
from duibi.runs.tracking.weights import Pruner, has_weights

BEST = "runtime.keep_weights=best"


def kept(results):
    store = Store.open()
    return [has_weights(store, store.client.get_run(result.run_id)) for result in results]


def test_only_the_winners_keep_weights_and_reproduce_brings_others_back(project, small, cli):
    learning = [*small["lstm"], "epochs=5", "model.encoder.dropout=0"]
    results = duibi.multirun(*learning, BEST, "lr=1e-8,2e-2,1e-7", "seed=0,1")
    assert kept(results) == [False, False, True, True, False, False]
    assert kept([duibi.train(*small["tfidf_lr"], BEST)]) == [True]

    loser = results[0].hash
    assert f"duibi reproduce {loser}" in cli("predict", loser, "--text", "好", code=2).err
    assert {r.status for r in duibi.multirun(*learning, "lr=1e-8,2e-2", "seed=0,1")} == {"reused"}
    cli("reproduce", loser)
    assert duibi.predict(loser, ["好"])[0].label
    assert kept(duibi.multirun(*learning, BEST, "lr=1e-8,2e-2", "seed=0,1"))[0]


def test_a_trial_that_a_search_repeats_is_not_a_second_seed(project, small):
    learning = [*small["lstm"], "epochs=5", "model.encoder.dropout=0"]
    results = duibi.multirun(*learning, "lr=1e-8,2e-2", BEST)
    pruner = Pruner(Store.open())
    for lr, result in [("1e-8", results[0]), ("1e-8", results[0]), ("2e-2", results[1])]:
        pruner.expect([job := plan(*learning, BEST, f"lr={lr}")])
        pruner.add(job, result)
    assert kept(results) == [False, True]


def test_weights_that_were_kept_on_purpose_are_never_deleted(project, small):
    duibi.train(*small["tfidf_lr"], "model.module.c=1e-9", "model.module.max_iterations=1")
    sweep = ["model.module.c=30,1e-9", "model.module.max_iterations=1"]
    assert kept(duibi.multirun(*small["tfidf_lr"], BEST, *sweep)) == [True, True]


def test_a_sweep_that_cannot_fit_does_not_start(project, small, cli, monkeypatch):
    duibi.train(*small["bert"])
    one_run = sum(file.stat().st_size for file in project.glob("mlruns/*/*/artifacts/**/*.*"))
    usage = shutil.disk_usage(project)._replace(free=4 * one_run)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    sweep = ["train", "-m", *small["bert"], "lr=1e-3,2e-3,4e-3,5e-3,6e-3"]
    assert "runtime.keep_weights=best" in cli(*sweep, code=2).err
    assert len(Store.open().runs("")) == 1
    cli(*sweep, BEST)


@pytest.mark.parametrize(
    ("target", "error"),
    [
        ("duibi.training.model.save_file", OSError(errno.ENOSPC, "No space left on device")),
        ("os.fsync", OSError(errno.ENOSPC, "No space left on device")),
        (
            "mlflow.MlflowClient.set_terminated",
            sqlalchemy.exc.OperationalError("", (), Exception("database or disk is full")),
        ),
    ],
)
def test_a_full_disk_stops_the_sweep_and_no_run_looks_finished(
    project, small, cli, monkeypatch, target, error
):
    def fail(*_):
        raise error

    sweep = ["train", "-m", "--json", *small["tfidf_lr"], "model.module.c=1,2"]
    with monkeypatch.context() as patch:
        patch.setattr(target, fail)
        assert "the disk is full" in cli(*sweep, code=1).err
    assert Store.open().runs("status = 'FINISHED'") == []
    assert [line["status"] for line in cli(*sweep).lines] == ["trained"] * 2


def test_an_unreachable_server_is_named_without_its_password(project, small, cli, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@{address}")
        message = cli("train", *small["tfidf_lr"], code=2).err
    assert f"http://{address} cannot be used: its server does not answer" in message
    assert "secret" not in message
