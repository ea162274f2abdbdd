import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from samples import finish, start, wait_for
from servers import answers, free_port, running

import duibi
from duibi.launch.process import kill_family
from duibi.store.store import Store


@pytest.fixture(scope="module")
def postgres():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as home:
        shutil.chown(home, "postgres")  # it refuses to run as root
        options, port = {"user": "postgres", "cwd": home}, free_port()
        setup = [programs / "initdb", "--auth=trust", "--encoding=UTF8", "--no-locale", "data"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        server = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", home]
        probe = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with running(server, Path(home, "log"), lambda: not subprocess.call(probe), **options):
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"


@pytest.fixture
def server(postgres, tmp_path, monkeypatch):
    """Starts an MLflow server, or starts it again, and points duibi at it."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    command += ["--workers=1", f"--backend-store-uri={postgres}"]
    command += [f"--artifacts-destination={tmp_path / 'artifacts'}"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    with ExitStack() as exits:
        options = {"env": environment, "cwd": tmp_path}
        yield lambda: exits.enter_context(
            running(command, tmp_path / "server.log", lambda: answers(port), **options)
        )


def test_a_second_folder_reproduces_and_predicts_from_the_server(
    postgres, server, project, small, monkeypatch, cli
):
    server()
    sweep = [*small["bert"], "model=tfidf_lr,lstm,bert", "lr=1e-3,3e-3", "name=共享"]
    runs = finish(start("train", "-m", "--json", *sweep, "runtime.keep_weights=best"))
    hashes = list(dict.fromkeys(run["hash"] for run in runs))
    with psycopg.connect(postgres) as database:
        stored = database.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()
    assert stored == (len(hashes),) == (5,)

    (second := project.with_name("second")).mkdir()
    shutil.copy("reviews.csv", second)
    monkeypatch.chdir(second)
    shutil.rmtree(project)
    winners = [group.hashes[0] for group in duibi.compare("共享").models]
    for run in hashes:
        cli("predict", run, "--text", "很好吃", code=0 if run in winners else 2)
        assert duibi.reproduce(run).match
        assert duibi.predict(run, ["很好吃"])[0].label in ("好评", "差评")
    assert [path.name for path in second.iterdir()] == ["reviews.csv"]


def test_a_server_that_goes_away_stops_the_sweep_and_nothing_is_lost(server, project, small):
    first = server()
    command = ["train", "-m", "--json", *small["lstm"], "epochs=60", "seed=7,8", "name=outage"]
    impatient = os.environ | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
    sweep = start(*command, "runtime.checkpoint_seconds=0", env=impatient)
    wait_for(lambda: list(project.glob("mlruns/unfinished/*/checkpoint.pt")))
    kill_family(first.pid)
    out, err = sweep.communicate()
    assert (sweep.returncode, out) == (1, "")
    assert "its server does not answer" in err.splitlines()[-1]
    assert "Traceback" not in err

    server()
    assert [run["status"] for run in finish(start(*command))] == ["trained"] * 2
    store = Store.open()
    statuses = [run.info.status for run in store.runs("", store.experiment("outage").experiment_id)]
    assert sorted(statuses) == ["FINISHED", "FINISHED", "KILLED"]
