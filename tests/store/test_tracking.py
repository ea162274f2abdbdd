import hashlib
import json
import os
import shutil
from pathlib import Path

import yaml
from samples import reviews, write_csv

import duibi
from duibi.data import Example
from duibi.store import store as store_module
from duibi.store.store import Store
from duibi.workflows import ui


def test_what_mlflow_gets(project, small):
    result, store = duibi.train(*small["lstm"], "seed=3"), Store.open()
    run = store.client.get_run(result.run_id)
    assert run.info.run_name == "lstm embedding=16 hidden=16 lr=0.02 epochs=2 batch_size=16 seed=3"
    assert store.client.get_experiment(run.info.experiment_id).name == "reviews"
    assert run.data.tags["duibi.hash"] == result.hash
    assert {"model": "lstm", "model.encoder.hidden": "16"}.items() <= run.data.params.items()
    assert result.metrics.items() <= run.data.metrics.items()
    assert {"test/weighted_f1", "dev/precision/好评", "test/recall/差评"} <= result.metrics.keys()
    assert run.data.metrics["cost/train_seconds"] == result.cost.train_seconds > 0
    assert run.data.metrics["cost/peak_memory_mb"] == result.cost.peak_memory_mb
    for curve in ("train/loss", "train/lr"):
        assert len(store.client.get_metric_history(result.run_id, curve)) == 12

    with store.artifact(run, "") as folder:
        assert yaml.safe_load((folder / "config.yaml").read_bytes())["seed"] == 3
        assert "好评" in (folder / "confusion_matrix.svg").read_text("utf-8")
        weights = (folder / "model/weights.safetensors").read_bytes()
        lines = (folder / "predictions_test.jsonl").read_text("utf-8").splitlines()
    assert hashlib.sha256(weights).hexdigest() == result.weights_sha256
    rows = [json.loads(line) for line in lines]
    assert len(rows) == result.rows["test"]
    assert sum(r["gold"] == r["label"] for r in rows) / len(rows) == result.metrics["test/accuracy"]


def test_a_leak_is_counted_with_its_lines_and_scored_apart(project, cli):
    write_csv(project / "train.csv", [*reviews(60), Example("物流很快！", "好评")])
    write_csv(project / "test.csv", [*reviews(9, seed=1), Example("物流很快! ", "差评")])
    ran = cli("train", "--json", "data.train=train.csv", "data.test=test.csv")
    assert "1 of the 10 test texts are also in train (line 11)" in ran.err
    metrics = ran.json["metrics"]
    assert (metrics["test/accuracy"], metrics["test_unseen/accuracy"]) == (0.9, 1.0)

    # The honest score leads wherever the run is shown, also once it is only reused.
    again = cli("train", "data.train=train.csv", "data.test=test.csv")
    assert again.out.partition("reused")[2].split()[:3] == ["100.0", "100.0", "89.9"]
    shown = cli("show", ran.json["hash"])
    assert shown.out.partition(" accuracy ")[2].split()[0] == "100.0"
    card = Path(duibi.export(ran.json["hash"], "out").folder, "README.md").read_text("utf-8")
    assert "| accuracy | 100.0 |" in card
    [run] = Store.open().runs("")
    assert run.data.metrics["rows/test_unseen"] == 9
    for text in (again.err, shown.err, card, run.data.tags["mlflow.note.content"]):
        assert "1 of the 10 test rows is not new (1 in train)" in text


def test_a_reused_run_shows_in_the_new_experiment_once(project, small):
    first, store = duibi.train(*small["lstm"], "name=甲"), Store.open()
    assert {duibi.train(*small["lstm"], "name=乙").run_id for _ in range(2)} == {first.run_id}
    [copy] = store.runs("", store.experiment("乙").experiment_id)
    assert copy.data.metrics == store.client.get_run(first.run_id).data.metrics
    assert (duibi.compare().experiment, duibi.compare().models[0].hashes) == ("乙", [first.hash])
    assert duibi.predict(copy.info.run_id, ["好"]) == duibi.predict(first.hash, ["好"])
    duibi.train(*small["lstm"], "name=甲")
    assert duibi.compare().experiment == "甲"


def test_a_deleted_experiments_name_can_be_used_again(project, small):
    first, store = duibi.train(*small["tfidf_lr"]), Store.open()
    store.client.delete_experiment(store.experiment().experiment_id)
    assert duibi.train(*small["tfidf_lr"]).status == "trained"
    assert store.client.get_run(first.run_id).info.lifecycle_stage == "deleted"


def test_a_read_only_copy_is_read_from_its_own_files(project, small, cli, monkeypatch):
    run = duibi.train(*small["tfidf_lr"]).hash
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    shutil.rmtree(project / "mlruns")
    with Path("mlflow.db").open("r+b") as database:  # unlike a file's mode, this holds for root
        database.seek(18)  # the version of SQLite's format that is needed to write
        database.write(b"\x03")
    assert duibi.compare().models[0].hashes == [run]
    cli("predict", run, "--text", "好")
    assert "viewStateShareKey" not in ui._runs_page(Store.open())
    assert "it is read-only" in cli("train", *small["tfidf_lr"], code=2).err


def test_a_run_whose_files_are_gone_is_trained_again(project, small, cli):
    run = duibi.train(*small["tfidf_lr"]).hash
    shutil.rmtree(project / "mlruns")
    assert "has lost its model" in cli("predict", run, "--text", "好", code=2).err
    assert duibi.train(*small["tfidf_lr"]).status == "trained"


def test_searches_go_past_one_page(project, small):
    store = Store.open()
    experiment = store.use_experiment("many")
    made = {store.client.create_run(experiment).info.run_id for _ in range(5)}

    def search(**options):
        return store.client.search_runs([experiment], max_results=2, **options)

    assert {run.info.run_id for run in store_module._pages(search)} == made


def test_mlflow_reports_nothing_to_its_makers():
    from mlflow.telemetry.utils import is_telemetry_disabled

    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
    assert os.environ["MLFLOW_MODEL_CATALOG_URI"] == ""
    assert is_telemetry_disabled()
