"""What a released duibi stored must keep opening. If these fail, mend the code, not the test."""

import json
import sys
import tarfile
from pathlib import Path

import mlflow.pyfunc
import pytest
from released import hashes, store

import duibi

RELEASED = Path(hashes.__file__).parent
PINNED = json.loads((RELEASED / "hashes.json").read_bytes())


def test_every_shipped_model_task_and_loss_keeps_its_hash(project):
    assert {choice: hashes.hash_of(choice) for choice in hashes.pinned()} == PINNED


@pytest.fixture(params=sorted(RELEASED.glob("format_*.tar.xz")), ids=lambda file: file.name)
def expected(request, project):
    """Unpacks a release's store, and gives each run's hash, scores and answers."""
    with tarfile.open(request.param) as archive:
        archive.extractall(project, filter="data")
    return json.loads((project / "expected.json").read_bytes())


def assert_alike(answers, expected):
    for answer, then in zip(answers, expected, strict=True):
        chances = pytest.approx(then.get("probabilities", {}), abs=1e-4)
        assert {"probabilities": {}} | answer == then | {"probabilities": chances}


def test_its_runs_are_shown_and_predict_as_they_did(expected):
    for name, run in expected.items():
        assert duibi.show(run["hash"]).metrics == run["metrics"]
        assert_alike(store.answers(run["hash"], name), run["answers"])


def test_its_runs_are_compared_and_reported(project, expected):
    groups = duibi.compare("reviews", html="report.html").models
    hashes = {model: [expected[model]["hash"]] for model in ("tfidf_lr", "lstm", "bert")}
    assert {group.model: group.hashes for group in groups} == hashes
    assert expected["bert"]["hash"][:8] in (project / "report.html").read_text("utf-8")


def test_its_runs_have_no_overrides_so_reproduce_is_their_command(project, expected):
    comparison = duibi.compare("reviews", html="report.html")
    assert ({group.command for group in comparison.models}, comparison.next_steps) == ({None}, [])
    report = (project / "report.html").read_text("utf-8")
    assert f"duibi reproduce {expected['bert']['hash'][:12]}" in report


def test_its_runs_train_again_on_their_own_rows(expected):
    for run in expected.values():
        again = duibi.reproduce(run["hash"])  # it raises if the rows or the hash are others
        assert (again.hash, again.error) == (run["hash"], None)


def test_its_exports_predict_and_are_served(expected):
    for name in store.EXPORTS:
        assert_alike(store.answers(f"exports/{name}", name), expected[name]["answers"])
    served = mlflow.pyfunc.load_model("exports/bert").predict(store.TEXTS)
    assert [row["label"] for row in served] == [row["label"] for row in expected["bert"]["answers"]]


def test_its_onnx_export_predicts_without_onnxruntime(expected, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert_alike(store.answers("exports/tfidf_lr", "tfidf_lr"), expected["tfidf_lr"]["answers"])
