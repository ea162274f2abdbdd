"""Distillation and pruning."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from annotated import model_overrides, tagged, write_lines
from graphs import emulate_graphs, was_replayed
from samples import reviews, untrained, write_csv

import duibi
from duibi.launch import teacher as teaching
from duibi.training.pruning import prune

DATA = "data.train=reviews.csv"
FP32 = "runtime.precision=fp32"


@pytest.fixture
def teacher(project, tiny_bert):
    given = [*model_overrides("bert", tiny_bert), "lr=3e-3", "batch_size=8", "epochs=8", FP32]
    result = duibi.train(DATA, *given)
    assert result.metrics["dev/accuracy"] == 1
    return result


def chances(run, texts):
    return np.array([list(e.probabilities.values()) for e in duibi.predict(run, texts, FP32)])


def test_any_student_learns_from_lessons_that_are_made_once(teacher, tiny_bert, monkeypatch, cli):
    written, write = [], teaching._write
    monkeypatch.setattr(teaching, "_write", lambda *given: written.append(write(*given)))
    Path("more.txt").write_text("\n".join(e.text for e in reviews(200)), "utf-8")
    few = [DATA, "data.limit=2", "data.unlabelled=more.txt", "epochs=4", "batch_size=8"]
    alone = duibi.train(*few)
    assert alone.hash == duibi.train(DATA, "data.limit=2").hash
    taught = [*few, f"teacher={teacher.hash[:10]}"]
    assert "left out 36 texts that are in dev or test" in cli("train", *taught).err
    for model in ("tfidf_lr", "lstm", "bert"):
        shallow = ["model.encoder.layers=1"] * (model == "bert")
        student = duibi.train(*taught, *model_overrides(model, tiny_bert), *shallow)
        assert student.metrics["dev/accuracy"] >= 0.9 > alone.metrics["dev/accuracy"]
    assert len(written) == 1

    Path("run.json").write_text(cli("show", student.hash, "--json").out, "utf-8")
    shutil.rmtree("mlruns")
    Path("mlflow.db").unlink()
    assert "The teacher matches" in cli("reproduce", "run.json").err


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_a_student_takes_on_its_teachers_values_or_several_labels(project, task):
    cells = {"regress": (7.5, 1), "classify": (["好", "快"], ["差"])}[task]
    rows = [{"text": e.text, "label": cells[e.label == "差评"]} for e in reviews(120)]
    data = [f"task={task}", f"data.train={write_lines(project / 'r.jsonl', rows)}"]
    first = duibi.train(*data, "model.module.c=0.3")
    second = duibi.train(*data, f"teacher={first.hash}", "distil.share=1", "model.module.c=1e4")
    ours, theirs = (duibi.predict(run, [rows[0]["text"]])[0] for run in (second, first))
    assert (ours.value or ours.probabilities) == pytest.approx(
        theirs.value or theirs.probabilities, abs=0.03
    )


def test_a_teacher_that_does_not_fit_is_refused(project, cli):
    def refusal(*more):
        return cli("train", *more, f"teacher={first.hash}", code=2).err

    first = duibi.train(DATA)
    assert "of this run's 12 test rows" in refusal(DATA, "data.seed=1")
    write_csv(project / "other.csv", reviews(60, seed=5, labels=["好评", "差评", "中评"]))
    assert "does not know the labels 中评" in refusal("data.train=other.csv")
    assert "prune is for BERT" in refusal(DATA, "prune.layers=1")
    assert "teacher=HASH" in cli("train", DATA, "prune.layers=1", code=2).err

    rows = [{"title": e.text[:3], "body": e.text, "label": e.label} for e in reviews(60)]
    both = f"data.train={write_lines(project / 'r.jsonl', rows)}"
    joined = duibi.train(both, "data.text=[title,body]").hash
    assert "other columns" in cli("train", both, "data.text=body", f"teacher={joined}", code=2).err

    # What a teacher's own teacher saw counts too.
    first = duibi.train(DATA, "data.limit=2", f"teacher={first.hash}")
    write_csv(project / "seen.csv", reviews(120)[:40])
    write_csv(project / "other.csv", reviews(60, seed=5))
    assert "test rows" in refusal("data.train=other.csv", "data.test=seen.csv")


def test_the_parts_that_do_nothing_are_the_ones_pruned(project, small):
    rows = reviews(40)
    model, _ = untrained([*small["bert"], "max_len=32"], rows)
    idle, busy = model.network.encoder.layers
    with torch.no_grad():
        for dense in (idle.attention_output.dense, idle.output.dense):
            dense.weight.zero_()
        busy.attention_output.dense.weight[:, :16] = busy.output.dense.weight[:, ::2] = 0
    before = model.outputs((found := model.rows(rows)).features)
    prune(model, found, {"layers": 1, "heads": 0.5, "units": 32})
    [left] = model.network.encoder.layers
    assert (left.query.weight.shape, left.inner.weight.shape) == ((16, 32), (32, 32))
    np.testing.assert_allclose(model.outputs(found.features), before, atol=1e-5)


def test_a_pruned_model_is_a_smaller_ordinary_run(teacher, monkeypatch, cli):
    given = [DATA, f"teacher={teacher.hash}", FP32, "runtime.devices=cpu"]
    texts = [row.text for row in reviews(9, seed=3)]
    whole = duibi.train(*given, "prune.layers=2", "epochs=0")
    np.testing.assert_allclose(chances(whole, texts), chances(teacher, texts), atol=1e-6)
    assert "the teacher has 2" in cli("train", *given, "prune.heads=3", code=2).err

    shape = ["prune.layers=1", "prune.heads=0.5", "prune.units=16", "lr=3e-3", "batch_size=8"]
    pruned = duibi.train(*given, *shape)
    assert pruned.metrics["dev/accuracy"] >= 0.9
    assert pruned.cost.model_mb < 0.75 * teacher.cost.model_mb
    stored = next(Path("mlruns").glob(f"*/{pruned.run_id}/artifacts/predictions_test.jsonl"))
    rows = [json.loads(line) for line in stored.read_text("utf-8").splitlines()]
    wanted = [list(row["probabilities"].values()) for row in rows]
    np.testing.assert_allclose(chances(pruned, [row["text"] for row in rows]), wanted, atol=1e-5)
    assert duibi.reproduce(pruned).match

    emulate_graphs(monkeypatch)
    again = duibi.train(*given, f"teacher={pruned.hash}", "prune.units=8", "batch_size=8")
    assert duibi.show(again).training.parameters < duibi.show(pruned).training.parameters
    assert was_replayed(again)


def test_a_tagger_is_pruned_without_soft_targets(project, tiny_bert, cli, monkeypatch):
    emulate_graphs(monkeypatch)
    data = ["task=tag", f"data.train={write_lines(project / 'r.jsonl', tagged(30))}", "epochs=1"]
    data += ["task.context=bilstm", "runtime.devices=cpu"]
    first = duibi.train(*data, *model_overrides("bert", tiny_bert))
    data += [f"teacher={first.hash}", "prune.heads=1"]
    assert "distil.share=0" in cli("train", *data, code=2).err
    assert duibi.predict(duibi.train(*data, "distil.share=0"), ["很好吃"])[0].spans is not None


def test_a_study_trains_its_teacher_first_and_names_the_smallest(project, tiny_bert, cli):
    write_csv(project / "reviews.csv", [replace(e, text=e.text * 2) for e in reviews(120)])
    study = {
        "settings": {"data.train": "reviews.csv", "model.pretrained": str(tiny_bert), "lr": 6e-3},
        "seeds": [0, 1],
        "folds": None,
        "teachers": {"big": None},
        "models": {"bert": None},
        "variants": {"small": {"teacher": "big", "prune.layers": 1}},
    }
    Path("s.yaml").write_text(json.dumps(study), "utf-8")
    given = "sweep", "s.yaml", "batch_size=8", "epochs=4", "--margin=100", "--json"
    assert [bool(run["hash"]) for run in cli(*given, "--dry-run").lines[:-1]] == [1, 1, 1, 0, 0]
    *runs, comparison = cli(*given).lines
    assert [run["status"] for run in runs].count("trained") == 4
    assert comparison["smallest"]["name"] == "small"
    assert "within 100.0 points of the best is small" in comparison["verdict"][-1]
    small = next(group for group in comparison["models"] if group["name"] == "small")
    assert small["latency_ms"] > 0
    again = cli(*small["command"].split()[1:], "--json").lines
    assert [run["hash"] for run in again] == small["hashes"]
    known = cli(*given, f"teacher={runs[0]['hash'][:9]}").lines[:-1]
    assert {(run["hash"], "reused") for run in runs} == {(r["hash"], r["status"]) for r in known}
