import json
import shutil

import pandas
import pytest
import transformers
from samples import reviews, write_bert, write_csv

import duibi
from duibi.store.store import Store


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    def go():
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir(tmp_path / "elsewhere")
        return tmp_path / "elsewhere"

    return go


def save_record(cli, folder, run, edit=lambda record: None):
    record = cli("show", run, "--json").json
    edit(record)
    (folder / "run.json").write_text(json.dumps(record, ensure_ascii=False), encoding="utf-8")
    return folder / "run.json"


@pytest.mark.parametrize(
    ("model", "axis"),
    [("tfidf_lr", "model.module.c=1,2,3"), ("lstm", "seed=0,1,2"), ("bert", "max_len=8,12,16")],
)
def test_a_run_from_the_middle_of_a_sweep_with_and_without_its_store(
    project, small, cli, elsewhere, model, axis
):
    middle = duibi.multirun(*small[model], axis, "runtime.threads=1")[1]
    outcome = cli("reproduce", middle.hash[:10], "--json").json
    assert (outcome["match"], outcome["drift"]) == (True, {})
    assert outcome["weights_sha256"] == middle.weights_sha256
    assert len(Store.open().runs("")) == 3

    record = save_record(cli, project, middle.hash)
    assert not any(row.text[:7] in record.read_text("utf-8") for row in reviews(120))
    folder = elsewhere()
    assert "matches" in cli("reproduce", record).out
    assert list(folder.iterdir()) == []


def test_a_checkpoint_without_a_pooler_starts_alike_in_every_run(project, small):
    folder = write_bert(project / "masked", transformers.BertForMaskedLM)
    for result in duibi.multirun(*small["bert"], f"model.pretrained={folder}", "seed=0,1"):
        assert duibi.reproduce(result.hash).match


def test_other_weights_exit_1_and_name_the_drift(project, small, cli):
    def from_the_past(record):
        record["weights_sha256"] = "0" * 64
        record["metrics"]["test/accuracy"] = 0.125
        record["environment"]["libraries"]["torch"] = "2.11.0+cu128"

    record = save_record(cli, project, duibi.train(*small["lstm"]).hash, from_the_past)
    outcome = cli("reproduce", record, "--json", code=1).json
    assert not outcome["match"]
    assert list(outcome["drift"]) == ["libraries.torch"]
    assert outcome["score_changes"]["test/accuracy"][0] == 0.125
    assert "pip install torch==2.11.0" in cli("reproduce", record, code=1).out


def test_changed_or_missing_data_is_named_and_can_be_pointed_to(project, small, cli):
    run = duibi.train(*small["tfidf_lr"]).hash
    (project / "reviews.csv").rename("移走了.csv")
    assert "reviews.csv cannot be read" in cli("reproduce", run, code=2).err
    write_csv(project / "reviews.csv", reviews(121))
    assert "reviews.csv does not hold the rows" in cli("reproduce", run, code=2).err
    assert "matches" in cli("reproduce", run, "data.train=移走了.csv").out
    assert "cannot be set here" in cli("reproduce", run, "seed=1", code=2).err


def test_a_moved_project_still_predicts_reproduces_and_trains(project, small, monkeypatch):
    result = duibi.train(*small["lstm"])
    expected = duibi.predict(result.hash, ["很好吃"])
    monkeypatch.chdir(project.parent)
    monkeypatch.chdir(project.rename(project.with_name("新的 项目#1")))
    assert duibi.predict(result.hash, ["很好吃"]) == expected
    assert duibi.reproduce(result.hash).match
    assert [r.status for r in duibi.multirun(*small["lstm"], "seed=0,1")] == ["reused", "trained"]
    assert [path.name for path in project.parent.iterdir()] == ["新的 项目#1"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_record_cannot_name_code_outside_duibi(project, small, cli, nested):
    call = {"_target_": "os.mkdir", "path": "made"}

    def tamper(record):
        record["config"]["loss"] |= {"weights": [call]} if nested else call

    record = save_record(cli, project, duibi.train(*small["tfidf_lr"]).hash, tamper)
    assert "would execute os.mkdir" in cli("reproduce", record, code=2).err
    assert not (project / "made").exists()


def test_a_model_folder_predicts_alone_and_cannot_name_code(project, small, cli, elsewhere):
    result, store = duibi.train(*small["bert"]), Store.open()
    expected = duibi.predict(result.hash, ["很好吃"])
    with store.artifact(store.find(result.hash), "model") as stored:
        model = shutil.copytree(stored, elsewhere() / "model")
    assert {file.suffix for file in model.iterdir()} == {"", ".json", ".safetensors"}
    assert duibi.predict("model", ["很好吃"]) == expected

    (model / "SHA256SUMS").unlink()  # as a run of 0.1.0 has none
    (model / "weights.safetensors").write_bytes(b"cut short")
    assert "damaged" in cli("predict", model, "--text", "好", code=2).err
    description = (model / "model.json").read_bytes()
    (model / "model.json").write_bytes(description.replace(b"duibi.tasks.Classify", b"os.abort"))
    assert "would execute os.abort" in cli("predict", model, "--text", "好", code=2).err


def test_a_dataframe_that_reuses_a_files_run_can_do_without_the_file(project):
    frame = pandas.read_csv("reviews.csv")
    duibi.train("data.train=reviews.csv", "data.limit=50")
    (project / "reviews.csv").unlink()
    run = duibi.train("data.limit=50", data=frame)
    assert (run.status, duibi.reproduce(run).match) == ("reused", True)


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
def test_a_run_stored_by_the_first_release_still_opens(project, small, cli, model):
    """Its files have none of the keys that came later."""
    later = {"clean", "long_text", "segmenter", "mode", "dictionary", "paired", "pair_column"}
    later |= {"sheet", "text_pair", "multi_label", "label_separator", "no_label", "group", "time"}
    later |= {"day_first", "word_lists", "lost_share", "rows_per_second"}
    run = duibi.train(*small[model], "data.split=random")
    before, [folder] = duibi.predict(run, ["很好吃"]), project.glob("mlruns/*/*/artifacts")
    (folder / "audit.json").unlink()
    (folder / "model/SHA256SUMS").unlink()
    for path in (folder / name for name in ("run.json", "model/model.json", "model/state.json")):
        old = json.loads(
            path.read_bytes(), object_hook=lambda o: {k: o[k] for k in o if k not in later}
        )
        path.write_text(json.dumps(old), encoding="utf-8")
    assert duibi.predict(run, ["很好吃"]) == before
    assert duibi.reproduce(run).match
    assert cli("compare", "--html", "a.html", "--json").json["models"][0]["hashes"] == [run.hash]


def test_every_file_is_found_from_another_folder(project, cli, monkeypatch):
    (project / "词 (1).txt").write_text("很好吃\n", "utf-8")
    (project / "stop.txt").write_text("的\n", "utf-8")
    files = ["model.featurizer.dictionary=词 (1).txt", "clean.stop_words=stop.txt"]
    run = duibi.train("data.train=reviews.csv", *files)
    (record := project / "run.json").write_text(cli("show", run.hash, "--json").out, "utf-8")
    monkeypatch.chdir(project.parent)
    assert duibi.reproduce(record).match
