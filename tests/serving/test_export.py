import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import transformers
import yaml
from annotated import MAKERS, write_lines
from mlflow.exceptions import MlflowException
from samples import reviews

import duibi

TEXTS = [*(row.text for row in reviews(12, seed=7)), "NBA [SEP] 很好吃" * 30, "好", "☃"]
FP32 = "runtime.precision=fp32"
WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "pytorch_lightning"]))
sys.path.insert(0, sys.argv.pop(1))
import duibi.cli
assert "unpacked" in duibi.cli.__file__
duibi.cli.run()
"""


def chances(predictions):
    return np.array([list(example.probabilities.values()) for example in predictions])


def without_the_project(project):
    for name in ("mlflow.db", "reviews.csv"):
        (project / name).unlink()
    shutil.rmtree("mlruns")


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
@pytest.mark.onnx
@pytest.mark.slow
def test_it_predicts_alone_in_torch_onnx_and_mlflow(project, small, cli, model):
    run = duibi.train(*small[model], "clean=web")
    wanted = duibi.predict(run, TEXTS, FP32)
    exported = cli("export", run.hash[:8], "模型", "--onnx", "--json").json
    assert [(c["engine"], c["agreement"]) for c in exported["checks"]] == [
        ("pytorch", 1),
        ("onnx", 1),
    ]
    without_the_project(project)
    for onnx in (False, True):
        found = duibi.predict("模型", TEXTS, FP32, onnx=onnx)
        np.testing.assert_allclose(chances(found), chances(wanted), atol=1e-5)
    served = mlflow.pyfunc.load_model("模型").predict(pd.DataFrame({"text": TEXTS}))
    assert [row["label"] for row in served] == [example.label for example in wanted]

    card = Path("模型/README.md").read_text("utf-8")
    assert run.hash in card
    assert f"| accuracy | {100 * run.metrics['dev/accuracy']:.1f} |" in card
    for file in Path("模型").iterdir():
        assert file.suffix not in (".pkl", ".pt", ".bin", ".py")
        assert str(project.parents[1]).encode() not in file.read_bytes()
        assert sys.prefix.encode() not in file.read_bytes()

    # Its own copy of duibi, where torch cannot be imported.
    assert "torch" not in Path("模型/requirements.txt").read_text("ascii")
    shutil.unpack_archive(next(Path("模型").glob("*.whl")), "unpacked", "zip")
    command = [sys.executable, "-c", WITHOUT_TORCH, "unpacked", "predict", "模型", "--json"]
    ran = subprocess.run(command, input="\n".join(TEXTS), capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stderr
    assert [json.loads(x)["label"] for x in ran.stdout.splitlines()] == [e.label for e in wanted]


@pytest.mark.onnx
def test_pairs_of_values_go_through_int8(project, small):
    rows = [{"text_a": e.text, "text_b": e.text[::-2], "score": len(e.text)} for e in reviews(90)]
    data = f"data.train={write_lines(project / 'r.jsonl', rows)}"
    run = duibi.train(*small["bert"], "task=regress", data, "max_len=20", "long_text=windows")
    *_, whole, quantized = duibi.export(run, "out", int8=True).checks
    assert quantized.mb < whole.mb
    pairs = [(row["text_a"], row["text_b"]) for row in rows[:9]]
    found, wanted = ([e.value for e in duibi.predict(each, pairs, FP32)] for each in ("out", run))
    assert found == pytest.approx(wanted, abs=0.3)
    assert found != wanted


@pytest.mark.parametrize("pruning", [[], ["prune.layers=1", "prune.units=16"]])
def test_a_bert_classifier_loads_in_transformers_pipeline(project, small, pruning):
    run = duibi.train(*small["bert"])
    if pruning:
        run = duibi.train(*small["bert"], f"teacher={run.hash}", *pruning)
    assert duibi.export(run, "out").transformers
    assert len(list(Path("out").glob("*.safetensors"))) == 1
    pipeline = transformers.pipeline("text-classification", "out", truncation=True, device="cpu")
    for stock, ours, wanted in zip(
        pipeline(TEXTS),
        duibi.predict("out", TEXTS, FP32),
        duibi.predict(run, TEXTS, FP32),
        strict=True,
    ):
        assert stock["label"] == ours.label == wanted.label
        assert stock["score"] == pytest.approx(wanted.probabilities[wanted.label], abs=1e-5)


def test_nothing_is_overwritten_and_damage_is_named(project, small, cli):
    run = duibi.train(*small["tfidf_lr"]).hash
    for taken in (".", "reviews.csv"):
        assert "Name another" in cli("export", run, taken, code=2).err
    cli("export", run, "failed", "--accuracy", 0.9999, code=2)
    assert not Path("failed").exists()
    Path("out").mkdir()
    cli("export", run, "out")
    environments = mlflow.models.Model.load("out").flavors["python_function"]["env"]
    assert sorted(environments) == ["conda", "virtualenv"]
    conda = yaml.safe_load(Path("out", environments["conda"]).read_bytes())
    required = Path("out/requirements.txt").read_text("ascii").splitlines()
    assert set(required) < set(conda["dependencies"][-1]["pip"])
    assert Path(f"out/{required[-1].replace('==', '-')}-py3-none-any.whl").exists()
    for name in (
        "weights.safetensors",
        "state.json",
        "model.json",
        "calibration.json",
        "SHA256SUMS",
    ):
        whole = (file := Path("out", name)).read_bytes()
        file.write_bytes(whole[:-2] + b"0" + whole[-1:] if name != "SHA256SUMS" else whole[:20])
        assert str(file) in cli("predict", "out", "--text", "好", code=2).err
        file.unlink()
        assert str(file) in cli("predict", "out", "--text", "好", code=2).err
        file.write_bytes(whole)


@pytest.mark.parametrize("task", MAKERS)
def test_every_task_is_exported_and_served(project, cli, task):
    rows = MAKERS[task](30)
    run = duibi.train(f"task={task}", f"data.train={write_lines(project / 'r.jsonl', rows)}").hash
    assert "--onnx is for" in cli("export", run, "out", "--onnx", code=2).err
    cli("export", run, "out")
    served = mlflow.pyfunc.load_model("out")
    key = {"tag": "spans", "generate": "output"}.get(task, "answer")
    wanted = cli("predict", run, "r.jsonl", "--json").lines
    assert [row[key] for row in served.predict(pd.DataFrame(rows))] == [row[key] for row in wanted]
    with pytest.raises(MlflowException, match="must be a string"):
        served.predict([{"text": 3}])
