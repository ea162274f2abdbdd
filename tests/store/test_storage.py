import errno
import shutil
import socket
import sqlite3
import sys
from contextlib import closing

import pytest
import requests
import sqlalchemy
from samples import history, plan

import duibi
from duibi.errors import StoreError
from duibi.store.artifact_store import Artifacts
from duibi.store.store import Store
from duibi.store.tracker import Tracker
from duibi.store.weights import WeightCleaner, has_weights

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
    pruner = WeightCleaner(Store.open())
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


@pytest.mark.parametrize(
    "step", ["Artifacts.add_all", "mlflow.MlflowClient.set_terminated", "Artifacts.add_text"]
)
def test_a_training_is_kept_until_all_of_it_is_stored(project, small, cli, monkeypatch, step):
    def fail(*_):
        raise StoreError("The server is down.")

    with monkeypatch.context() as patch:
        patch.setattr(step.replace("Artifacts", f"{Artifacts.__module__}.Artifacts"), fail)
        cli("train", *small["lstm"], code=1)
    monkeypatch.setattr("duibi.launch.session.fit", lambda *_: pytest.fail("it trained"))
    result, store = duibi.train(*small["lstm"]), Store.open()
    assert duibi.show(result.hash).run_id == result.run_id
    assert (kept([result]), len(history(result, "train/loss"))) == ([True], 12)
    assert store.files(store.find(result.hash)).has("audit.json")
    assert list(project.glob("mlruns/unfinished/*")) == []


@pytest.mark.parametrize("status", [404, 403, 500, 503])
def test_only_a_file_that_is_not_found_is_lost(monkeypatch, status):
    def answer(*_, **__):
        response = requests.Response()
        response.status_code, response._content = status, b"{}"
        return response

    monkeypatch.setattr("mlflow.store.artifact.http_artifact_repo.http_request", answer)
    files = Artifacts("http://127.0.0.1/api/2.0/mlflow-artifacts/artifacts/1/a/artifacts", "a" * 64)
    kind = duibi.UserError if status == 404 else StoreError
    said = {404: "has lost its run.json", 403: "no permission"}.get(status, "down or failing")
    with pytest.raises(kind, match=said), files.open("run.json"):
        pass


def test_an_experiment_in_s3_troubles_no_launch_without_boto3(project, small, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    monkeypatch.setitem(sys.modules, "botocore", None)
    theirs, store = duibi.train(*small["tfidf_lr"], "name=theirs"), Store.open()
    dead = Tracker(store, plan(*small["lstm"], "name=theirs")).run_id
    store.client.set_tag(dead, "duibi.heartbeat", 0)
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE runs SET artifact_uri = 's3://runs/' || run_uuid")
        database.execute("UPDATE experiments SET artifact_location = 's3://runs'")

    assert "needs the package boto3" in cli("predict", theirs.hash, "--text", "好", code=1).err
    assert duibi.train(*small["tfidf_lr"]).status == "trained"
    assert store.client.get_run(dead).info.status == "RUNNING"
    monkeypatch.setattr("duibi.launch.session.fit", lambda *_: pytest.fail("it trained"))
    assert "needs the package boto3" in cli("train", *small["lstm"], "name=theirs", code=1).err
    assert store.client.get_run(dead).info.status == "KILLED"
