import importlib
import sys

import pytest
from pandas import DataFrame
from samples import reviews

import duibi
from duibi.store.store import Store

DATA = "data.train=reviews.csv"
OWN = [DATA, "model=attention_pool", "epochs=2"]


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def test_the_example_sweeps_predicts_and_reproduces(own_project, cli):
    outcome = duibi.sweep("study.yaml", DATA, "seed=0", "batch_size=16")
    _, plain, penalised = outcome.results
    assert plain.weights_sha256 != penalised.weights_sha256  # the extra term is in the loss
    assert penalised.metrics["test/accuracy"] > 0.9
    assert "add --trust" in cli("predict", penalised.hash, "--text", "很好吃", code=2).err
    alone, beside = (
        duibi.predict(penalised.hash, texts, trust=True)[0].probabilities
        for texts in (["很好吃"], ["很好吃", "太难吃" * 9])
    )
    assert alone == pytest.approx(beside, abs=1e-6)
    assert duibi.reproduce(penalised.hash, trust=True).match


@pytest.mark.parametrize(
    ("file", "old", "new"), [("attention_pool.py", "0.3", "0.2"), ("penalties.py", "l=1", "l=0")]
)
def test_an_edit_retrains_that_model_alone_even_in_one_notebook(
    own_project, monkeypatch, file, old, new
):
    with monkeypatch.context() as patch:
        patch.syspath_prepend(own_project)
        loaded = importlib.import_module("attention_pool")
    path = list(sys.path)
    try:
        before = duibi.multirun(*OWN, "model=tfidf_lr,attention_pool")
        edit(own_project / "faulty.py", "dislikes", "is not imported by it")
        assert duibi.train(*OWN).status == "reused"
        edit(own_project / file, old, new)
        with pytest.raises(duibi.UserError, match=f"^{file} is missing or has changed"):
            duibi.predict(before[1], ["好"], trust=True)
        after = duibi.multirun(*OWN, "model=tfidf_lr,attention_pool")
        assert [result.status for result in after] == ["reused", "trained"]
        assert after[1].weights_sha256 != before[1].weights_sha256
        assert (sys.modules["attention_pool"], sys.path) == (loaded, path)
    finally:
        del sys.modules["attention_pool"], sys.modules["penalties"]


def test_a_helper_in_a_folder_without_init_counts_too(own_project):
    (own_project / "parts").mkdir()
    (own_project / "penalties.py").rename("parts/penalties.py")
    edit(own_project / "attention_pool.py", "from penalties", "from parts.penalties")
    duibi.train(*OWN)
    edit(own_project / "parts/penalties.py", "l=1", "l=0")
    assert duibi.train(*OWN).status == "trained"


def test_configs_from_another_folder(own_project, cli):
    (own_project / "conf").rename("settings")
    assert "no config model=attention_pool" in cli("train", *OWN, code=2).err
    assert cli("train", "--json", "-cd", "settings", *OWN).json["model"] == "attention_pool"


def test_a_model_config_without_its_package_line_is_named(own_project):
    edit(own_project / "conf/model/attention_pool.yaml", "# @package _global_", "")
    with pytest.raises(duibi.UserError, match="# @package _global_"):
        duibi.train(*OWN)


def test_a_class_in_the_notebook_itself_is_refused(project):
    with pytest.raises(duibi.UserError, match=r"Put the class in a \.py file"):
        duibi.train(DATA, "loss._target_=__main__.Loss")


def test_a_dataframe_is_the_same_data_as_its_file_and_is_kept(project):
    rows = reviews(120)
    frame = DataFrame(
        {"电话": range(120), "意见": [e.text for e in rows], "结果": [e.label for e in rows]}
    )
    result = duibi.train("data.text=意见", data=frame)
    assert (result.experiment, duibi.train(DATA).hash) == ("dataframe", result.hash)
    assert sorted(path.name for path in project.iterdir()) == ["mlflow.db", "mlruns", "reviews.csv"]
    assert duibi.reproduce(result).match
    assert [found.label for found in duibi.predict(result, frame)] == list(frame["结果"])
    assert [found.label for found in duibi.predict(result, [None, float("nan")])] == [None, None]
    with Store.open().artifact(Store.open().find(result.hash), "rows_train.jsonl") as kept:
        assert "电话" not in kept.read_text("utf-8")


def test_dataframes_for_each_split_with_a_missing_label(project):
    def frame(seed, missing):
        rows = reviews(40, seed, labels=(0, 1))
        labels = [None] * missing + [e.label for e in rows[missing:]]
        return DataFrame({"text": [e.text for e in rows], "label": labels})

    result = duibi.train(data={"train": frame(0, 1), "dev": frame(1, 1), "test": frame(2, 1)})
    assert result.rows == {"train": 39, "dev": 39, "test": 39}
    assert duibi.predict(result.hash, DataFrame({"a": ["很好吃"]})["a"])[0].label == "0"
    assert duibi.reproduce(result.hash).match
