import os
import subprocess
import sys

import pytest
from hypothesis import given, strategies as st
from rich.cells import cell_len
from samples import reviews, write_csv

import duibi
from duibi.config.compose import Composer
from duibi.config.overrides import parse_overrides, quote_override
from duibi.store.store import Store

DATA = "data.train=reviews.csv"


def command(*arguments, **environment):
    ran = subprocess.run(
        [sys.executable, "-m", "duibi", *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
    )
    assert ran.returncode == 0, ran.stderr
    return ran


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "data.train=FILE"),
        (["train", "reviews.csv"], "KEY=VALUE"),
        (["train", "data=reviews.csv"], "data.train=reviews.csv"),
        (["train", "data=waimei"], "Did you mean waimai?"),
        (["train", "data.train=absent.csv"], "data.train=absent.csv cannot be read"),
        (["train", DATA, "data.text=txet"], "Did you mean text?"),
        (["train", DATA, "data.label=7"], "0: text, 1: label"),
        (["train", DATA, "data.limit=1"], "Raise data.limit"),
        (["train", DATA, "epoch=3"], "Did you mean epochs?"),
        (["train", DATA, "+epoch=3"], "no setting epoch"),
        (["train", DATA, "model=lstm", "model.hidden=3"], "Did you mean model.encoder.hidden?"),
        (["train", DATA, "model=lsmt"], "Did you mean lstm?"),
        (["train", DATA, "seed=0,1"], "Add -m"),
        (["train", DATA, "lr=-1"], "lr=-1 is not allowed: it should be greater than 0"),
        (["train", DATA, "max_len=long"], "should be a valid integer or be 'auto'"),
        (["train", DATA, "model=lstm", "lr=null"], "needs a value for lr"),
        (["train", DATA, "metric=recall/好平"], "Did you mean recall/好评?"),
        (["train", DATA, "name=${nowhere}"], "nowhere"),
        (["train", DATA, "model=lstm", "runtime.devices=99"], "runtime.devices=cpu"),
        (["train", DATA, "+model.module.cc=1"], "takes no setting cc"),
        (["train", DATA, "loss._target_=nowhere.Loss"], "cannot be imported"),
        (["train", "-m", DATA, "model.module.c=1,0"], "model.module.c=0 is not allowed"),
        (["train", "-m", DATA, "seed=range(0,0)"], "no runs"),
        (["train", "-m", DATA, "lr=interval(0,1)"], "optuna"),
        (["train", "-m", DATA, "model=tfidf_lr,bert", "model.pretrained=./absent"], "not a folder"),
        (["train", DATA, "model=bert", "model.pretrained=."], "no config.json"),
        (["sweep", "demmo"], "Did you mean demo?"),
        (["compare"], "no experiments"),
        (["show", "abc123"], "No run has the hash"),
        (["show", "' OR 1=1"], "not a hash"),
        (["reproduce", "reviews.csv"], "not a readable run record"),
        (["predict", "abc123", "reviews.csv", "--text", "好"], "either a file or --text"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_exits_2_with_its_fix_before_any_training(project, cli, arguments, message):
    ran = cli(*arguments, code=2)
    assert message in ran.err.splitlines()[-1]
    assert (ran.out, Store.open().runs("")) == ("", [])


def test_a_late_bad_setting_stops_the_whole_sweep_early(project, small, cli):
    ran = cli("train", "-m", *small["bert"], "model=tfidf_lr,bert", "max_len=16,129", code=2)
    assert "Give 3 to 128 tokens" in ran.err
    assert Store.open().runs("") == []


def test_an_ambiguous_hash_lists_what_it_could_be(project, cli):
    store = Store.open()
    for name in ("abc1", "abc2"):
        store.client.create_run(store.use_experiment("x"), tags={"duibi.hash": name})
    assert "abc could be 2 runs: abc1, abc2" in cli("show", "abc", code=2).err


def test_looking_makes_no_store(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    assert "no runs here" in cli("compare", code=2).err
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    assert "file store" in cli("compare", code=2).err
    assert list(tmp_path.iterdir()) == []


@given(st.text("评论=(~#) ,\\'1e5.", min_size=1).map(str.strip).filter(lambda s: s[:1] not in "'"))
def test_any_path_survives_hydras_grammar(path):
    [parsed] = parse_overrides([quote_override(f"data.train={path}", multirun=False)])
    assert parsed.value() == path


def test_hydras_sweep_grammar_still_works():
    runs = Composer().expand(["name=甲,1234e567", "seed=range(2)", "lr=choice(1e-3)"])
    assert runs == [
        [f"name='{name}'", f"seed={seed}", "lr=0.001"]
        for name in ("甲", "1234e567")
        for seed in (0, 1)
    ]


def test_a_whole_session_in_new_processes_has_no_chatter(tmp_path, monkeypatch, tiny_bert):
    monkeypatch.chdir(tmp_path)
    labels = ["10", "2", "体育（足球）", "C++"]
    write_csv(tmp_path / "评论 (1).csv", reviews(80, labels=labels), header=("内容", "类别"))
    models = ["model=tfidf_lr,lstm,bert", f"model.pretrained={tiny_bert}", "epochs=1"]
    ran = command("train", "-m", "data.train=评论 (1).csv", *models, PYTHONIOENCODING="cp1252")
    ours = ("data.train=", "评论 (1): ", "tfidf_lr", "lstm", "bert", "See the runs")
    ours += ("The largest class", "Half of the training texts")
    assert [line for line in ran.stderr.splitlines() if not line.startswith(ours)] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "mlflow.db",
        "mlruns",
        "评论 (1).csv",
    ]

    (tmp_path / "评论 (1).csv").unlink()
    run = next(line.split()[0] for line in ran.stdout.splitlines() if "tfidf_lr" in line)
    texts = [word for text in ("很好吃", "太难吃", "ccc", "ddd") for word in ("--text", text)]
    predicted = command("predict", run, *texts)
    assert [line.split("\t")[0].strip() for line in predicted.stdout.splitlines()] == labels
    assert predicted.stderr == ""


def test_predict_keeps_the_order_and_the_blank_rows(project, cli):
    run = duibi.train(DATA).hash
    (project / "new.txt").write_text("太难吃，差极了\n\n很好吃\x1b[31m\n", encoding="utf-8")
    lines = cli("predict", run, "new.txt", "--json").lines
    assert [line["label"] for line in lines] == ["差评", None, "好评"]
    assert sum(lines[0]["probabilities"].values()) == pytest.approx(1)
    assert "\x1b" not in cli("predict", run, "new.txt").out


def test_tables_align_chinese_text(project, cli):
    write_csv(project / "很长的中文名字.csv", reviews(110))
    table = cli("train", "-m", "data.train=reviews.csv,很长的中文名字.csv", "data.seed=0,1").out
    rows = [row for row in table.splitlines() if "tfidf_lr" in row]
    assert len(rows) == 4
    assert len({cell_len(row[: row.index("100.0")]) for row in rows}) == 1


def test_show_prints_a_run_and_what_differs_between_two(project, cli):
    first, second = duibi.multirun(DATA, "model.module.c=1,2")
    assert first.weights_sha256 in cli("show", first.run_id).out
    differences = cli("show", first.hash, second.hash, "--json").json
    assert {k: v for k, v in differences.items() if k.startswith("config")} == {
        "config.model.module.c": [1, 2]
    }
    assert "model.module.c" in cli("show", first.hash, second.hash).out


def test_help_loads_no_library():
    code = (
        "import sys, duibi.cli; assert not {'torch', 'mlflow', 'hydra', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "reproduce" in command("--help").stdout
