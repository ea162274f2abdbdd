import json
import os
import shutil
import socket
from typing import NamedTuple

import pytest
from hypothesis import settings
from samples import reviews, write_bert, write_csv

import duibi.runs.database
from duibi.cli import main

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        assert host in ("127.0.0.1", "localhost"), f"a test reached for {host}"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    duibi.runs.database.create(path)
    return path


@pytest.fixture
def project(tmp_path, monkeypatch, empty_store):
    """The current folder, with reviews.csv and an empty store, which is slow to make anew."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    shutil.copy(empty_store, folder)
    write_csv(folder / "reviews.csv", reviews(120))
    return folder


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
