"""The shipped example of a user's own task."""

import random
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from samples import FILLER
from sklearn.metrics import cohen_kappa_score

import duibi
from duibi.data import Example

EXAMPLE = Path(__file__).parents[2] / "examples/own_task"
OWN = ["task=ordinal", "data.train=stars.csv"]
WORDS = ["恶心", "失望", "一般", "不错", "完美"]


@pytest.fixture
def stars(project):
    shutil.copytree(EXAMPLE, project, dirs_exist_ok=True)
    draw = random.Random(0)
    lines = (f"{''.join(draw.choices(FILLER, k=9))}{WORDS[n % 5]},{n % 5 + 1}" for n in range(300))
    Path("stars.csv").write_text("\n".join(["text,stars", *lines]), "utf-8")


def test_it_trains_predicts_and_gets_a_verdict_without_its_code(stars, cli):
    good = duibi.train(*OWN)
    duibi.train(*OWN, "model.name=blunt", "model.module.c=1e-6")
    assert good.metric == "kappa"
    assert good.metrics["test/kappa"] > 0.9
    assert good.metrics["test/within_one"] == 1
    assert "add --trust" in cli("predict", good.hash, "--text", "完美", code=2).err
    texts = [f"{FILLER[:9]}完美", f"{FILLER[:9]}恶心", ""]
    best, worst, blank = (each.value for each in duibi.predict(good.hash, texts, trust=True))
    assert (best, worst, np.isnan(blank)) == (5, 1, True)

    Path("ordinal.py").write_text("raise SystemExit('this must not run')", "utf-8")
    assert "kappa" in cli("show", good.hash).out
    for metric in ("kappa", "within_one", "mae"):
        found = cli("compare", "--json", "--metric", metric, "--html", f"{metric}.html").json
        [pair] = found["pairs"]
        assert (pair["a"], pair["verdict"]) == ("tfidf_lr", "better")
        means = [model["mean"] for model in found["models"]]
        assert means[0] == pytest.approx(good.metrics[f"test/{metric}"])
        assert pair["difference"] == pytest.approx(means[0] - means[1])


def test_a_neural_model_picks_its_epoch_by_the_tasks_own_metric(stars, small):
    result = duibi.train(*small["lstm"][1:], *OWN, "epochs=4")
    assert result.dev_score == result.metrics["dev/kappa"] > 0.5


@pytest.mark.onnx
def test_it_exports_to_onnx(stars, cli):
    exported = cli("export", duibi.train(*OWN).hash, "out", "--trust", "--onnx", "--json").json
    assert [check["score"] > 0.9 for check in exported["checks"]] == [True, True]
    assert duibi.predict("out", [f"{FILLER[:9]}完美"], trust=True)[0].value == 5


def test_a_built_in_task_takes_a_metric_too(stars, cli):
    Path("mine.py").write_text(
        "def right(gold, predicted):\n"
        "    return [a.label == b.label for a, b in zip(gold, predicted)]\n",
        "utf-8",
    )
    own = ["data.train=reviews.csv", "+task.metrics.right._target_=mine.right"]
    result = duibi.train(*own)
    duibi.train(*own, "model.name=blunt", "model.module.c=1e-6")
    assert result.metrics["test/right"] == pytest.approx(result.metrics["test/accuracy"])
    ours, theirs = (
        cli("compare", "--json", "--metric", name, "--html", f"{name}.html").json["pairs"][0]
        for name in ("right", "accuracy")
    )
    assert ours["difference"] == pytest.approx(theirs["difference"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("metric=kapa", "Did you mean kappa"),
        ("+task.metrics.mae._target_=ordinal.kappa", "has a metric mae already"),
        ("+task.metrics.other=ordinal.kappa", "task.metrics takes entries"),
    ],
)
def test_a_mistake_in_its_metrics_is_explained(stars, override, message):
    with pytest.raises(duibi.UserError, match=message):
        duibi.train(*OWN, override)


@pytest.mark.parametrize("levels", [2, 5])
def test_its_head_gives_probabilities(levels):
    head = runpy.run_path(str(EXAMPLE / "ordinal.py"))["CumulativeLink"](3, levels, None)
    torch.nn.init.normal_(head.gaps)
    logs = head(SimpleNamespace(pool=lambda batch: batch), 100 * torch.randn(8, 3))
    assert logs.exp().sum(dim=1).tolist() == pytest.approx([1] * 8, abs=1e-5)


def test_its_kappa_has_the_mean_and_the_spread_of_scikit_learns():
    def stock(rows):
        return cohen_kappa_score(x[rows], y[rows], labels=range(5), weights="quadratic")

    draw = np.random.default_rng(0)
    x = draw.integers(5, size=400)
    y = np.clip(x + draw.integers(-1, 3, size=400), 0, 4)
    kappa = runpy.run_path(str(EXAMPLE / "ordinal.py"))["kappa"]
    by_row = kappa(*([Example("", value=float(value)) for value in side] for side in (x, y)))
    assert by_row.mean() == pytest.approx(stock(slice(None)))
    resamples = draw.integers(400, size=(200, 400))
    spread = np.std(list(map(stock, resamples)))
    assert by_row[resamples].mean(axis=1).std() == pytest.approx(spread, rel=0.05)
