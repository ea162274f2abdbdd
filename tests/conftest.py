import gc
import importlib
import json
import os
import runpy
import shutil
import signal
import socket
import sqlite3
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
import transformers
from hypothesis import settings
from samples import reviews, write_bert, write_csv
from sqlalchemy import Engine, event

import duibi.store.database
from duibi.cli import main
from duibi.launch import scheduler
from duibi.launch.executor import Executor

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ.pop("MLFLOW_TRACKING_URI", None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    if item.get_closest_marker("onnx") and sys.version_info >= (3, 15):
        pytest.importorskip("onnxruntime")


@pytest.fixture(autouse=True)
def working_gpu(request):
    """A CUDA error spoils its process for good, so xdist is made to start another."""
    yield
    if torch.cuda.is_initialized() and hasattr(request.config, "workerinput"):
        try:
            torch.rand((), device="cuda").item()
        except RuntimeError:
            os._exit(1)


@pytest.fixture(autouse=True, scope="session")
def quick_start():
    """Test processes run side by side."""
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    importlib.import_module("duibi.launch.session")


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@event.listens_for(Engine, "connect")
def no_waiting_for_the_disk(connection, _):
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def little_garbage():
    """Each training begins with a collection, which would walk all that earlier tests loaded."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    gc.unfreeze()  # or Triton's bindings would report its frozen objects as leaks


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"a test reached for {host}"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(autouse=True)
def in_this_process(request, monkeypatch):
    """A worker takes seconds to start, so only the tests marked `workers` get real ones."""
    if not request.node.get_closest_marker("workers"):
        monkeypatch.setattr(scheduler, "local_executor", lambda worker, *_: Executor(worker))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def tiny_lm(tmp_path_factory):
    """With a masked-LM head, and weights large enough for its texts to start apart."""
    folder = tmp_path_factory.mktemp("tiny-lm")
    options = {"initializer_range": 0.15, "max_position_embeddings": 512}
    return write_bert(folder, transformers.BertForPreTraining, "。：", **options)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    duibi.store.database.create(path)
    return path


@pytest.fixture
def project(tmp_path, monkeypatch, empty_store):
    """The current folder, with reviews.csv and an empty store, which is slow to make anew.

    It always has one path, so that MLflow keeps its engine and the queries compiled for that.
    """
    folder = empty_store.parent / "work" / "project"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    shutil.copy(empty_store, folder)
    write_csv(folder / "reviews.csv", reviews(120))
    yield folder
    for engine in duibi.store.database.SqlAlchemyStore._engine_map.values():
        engine.dispose()  # its connections are to this file
    folder.parent.rename(tmp_path / "left")


@pytest.fixture
def small(tiny_bert):
    """Overrides that train each model on reviews.csv within a second."""
    data = "data.train=reviews.csv"
    lstm = ["model.encoder.embedding=16", "model.encoder.hidden=16", "lr=0.02"]
    return {
        "tfidf_lr": [data],
        "lstm": [data, "model=lstm", *lstm, "epochs=2", "batch_size=16"],
        "bert": [data, "model=bert", f"model.pretrained={tiny_bert}", "epochs=2", "lr=3e-3"],
    }


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, and checks its exit status."""

    def run(*arguments, code=0):
        capsys.readouterr()
        ran = Ran(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert ran.code == code, ran.err
        return ran

    return run


@pytest.fixture
def own_project(project):
    """The shipped example of a user's folder, with one more model that fails on request."""
    tests = Path(__file__).parent
    shutil.copytree(tests.parent / "examples/own_model", project, dirs_exist_ok=True)
    shutil.copy(tests / "faulty.py", project)
    config = runpy.run_path(str(project / "faulty.py"))["CONFIG"]
    (project / "conf/model/faulty.yaml").write_text(config, encoding="utf-8")
    return project
