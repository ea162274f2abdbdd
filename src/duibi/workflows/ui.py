"""`duibi ui`: MLflow's own server on loopback, without the parts that make it slow to start."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from duibi.errors import UserError
from duibi.launch.process import kill_family
from duibi.store.faults import DeniedError
from duibi.store.metric_names import escape_name
from duibi.store.store import HASH, Store

_HOST, _USUAL_PORT = "127.0.0.1", 5000
_VIEW = "mlflow.sharedViewState.duibi"
_COSTS = ("cost/train_seconds", "cost/peak_memory_mb")


@contextmanager
def serve(port: int | None) -> Iterator[tuple[str, Callable[[], object]]]:
    """Gives the address of the latest experiment's runs, and a way to wait for the server."""
    store = Store.open()
    page = _runs_page(store)
    if (remote := urlsplit(store.uri)).scheme in ("http", "https"):
        without_password = remote._replace(netloc=remote.netloc.rpartition("@")[2])
        yield without_password.geturl().rstrip("/") + page, lambda: None
        return
    port = _free_port(port)
    options = ["--host", _HOST, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    # Not an argument, since the address of a database may hold a password.
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with tempfile.TemporaryFile() as output:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "mlflow", "server", *options],
            env=os.environ | settings,
            stdout=output,
            stderr=output,
        )
        try:
            while not _answers(port):
                if server.poll() is not None:
                    output.seek(0)
                    said = output.read().decode("utf-8", "replace").strip()[-600:]
                    raise UserError(f"MLflow's server did not start. It said: {said}")
                time.sleep(0.2)
            yield f"http://{_HOST}:{port}{page}", server.wait
        finally:
            kill_family(server.pid)  # MLflow's command runs the server as a child
            server.wait()


def _runs_page(store: Store) -> str:
    """MLflow's table shows no score until asked, so the address names a view that has them."""
    latest = store.experiment()
    experiment = latest.experiment_id
    newest = store.client.search_runs([experiment], max_results=1)
    metric = (
        escape_name(f"test/{newest[0].data.params.get('metric')}") if newest else "test/accuracy"
    )
    metrics = [metric, metric.replace("test/", "dev/", 1), "test/accuracy", *_COSTS]
    columns = [f"metrics.`{name}`" for name in dict.fromkeys(metrics)]
    columns += ["params.`lr`", f"tags.`{HASH}`"]
    view = json.dumps({"selectedColumns": columns})
    page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
    try:
        store.client.set_experiment_tag(experiment, _VIEW, view)
    except DeniedError:  # a colleague's experiment, or a read-only store
        if _VIEW not in latest.tags:
            return page
    return f"{page}&viewStateShareKey=duibi"


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [_USUAL_PORT, 0]:
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise UserError(f"--port {wanted} is taken or not allowed. Give another, or leave it out.")


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
