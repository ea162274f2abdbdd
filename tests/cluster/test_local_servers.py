"""MLflow's own servers over a local store, and processes that race for one."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import mlflow.pyfunc
import psutil
import pytest
import requests
from samples import reviews, wait_for
from servers import free_port

import duibi

TEXTS = [row.text for row in reviews(6, seed=3)]


def test_processes_that_race_to_make_a_store_all_succeed(tmp_path):
    code = "from duibi.store.store import Store\nprint(Store.open(create=True).use_experiment('x'))"
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    racers = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(3)]
    assert {racer.communicate()[0].strip() for racer in racers} == {b"1"}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_the_ui_serves_the_runs_on_loopback_and_leaves_no_process(project, small):
    result = duibi.train(*small["tfidf_lr"])
    with psutil.Popen(
        [sys.executable, "-m", "duibi", "ui", "--json"], stdout=subprocess.PIPE
    ) as ui:
        try:
            address, _, page = json.loads(ui.stdout.readline())["url"].partition("/#")
            query = f"{address}/api/2.0/mlflow/runs/get?run_id={result.run_id}"
            assert result.hash.encode() in urllib.request.urlopen(query, timeout=60).read()
            servers = ui.children(recursive=True)
            sockets = [c for p in servers for c in p.net_connections() if c.status == "LISTEN"]
        finally:
            ui.terminate()
    assert page.startswith("/experiments/1/runs?workflowType=machine_learning")
    assert {connection.laddr.ip for connection in sockets} == {"127.0.0.1"}
    assert not [p for p in servers if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.onnx
def test_the_registrys_model_is_served_on_loopback(project, small):
    run = duibi.train(*small["tfidf_lr"])
    duibi.export(run, "out", onnx=True)
    store = f"sqlite:///{project / 'mlflow.db'}"
    registry = mlflow.MlflowClient(store, store)
    registry.create_registered_model("reviews")
    registry.create_model_version("reviews", (project / "out").as_uri())
    port = free_port()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["mlflow", "models", "serve", "-m", "models:/reviews/1", "--env-manager", "local"]
    server = psutil.Popen(
        [*command, "--port", str(port)],
        env=os.environ | {"MLFLOW_TRACKING_URI": store, "PATH": path},
    )

    def post(**body):
        assert server.poll() is None
        with suppress(requests.ConnectionError):
            return [requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=60)]

    try:
        wanted = [example.label for example in duibi.predict(run, TEXTS)]
        for body in (
            {"inputs": TEXTS},
            {"instances": [{"text": text} for text in TEXTS]},
            {"dataframe_split": {"columns": ["text"], "data": [[text] for text in TEXTS]}},
        ):
            [reply] = wait_for(lambda body=body: post(**body))
            assert [row["label"] for row in reply.json()["predictions"]] == wanted
        for body in (
            {"inputs": [1]},
            {"inputs": [["一", "对"]]},
            {"dataframe_records": [{"a": "好"}]},
            {},
        ):
            assert post(**body)[0].status_code == 400
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()
