from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from annotated import model_overrides
from hypothesis import given, strategies as st
from samples import plan, reviews
from scipy import stats
from sklearn.linear_model import Ridge

import duibi
from duibi.encoders import Tfidf
from duibi.metrics import VALUES

DATA = ["task=regress", "data.train=prices.csv"]


@pytest.fixture
def prices(project):
    """In the tens of thousands, so that nothing passes for a fraction."""
    noise = np.random.default_rng(0).normal(0, 300, 200).round()
    rows = [(n, e.text, 50_000 + 4000 * (e.label == "好评")) for n, e in enumerate(reviews(200))]
    frame = pd.DataFrame(rows, columns=["序号", "评论", "价格"])
    frame["价格"] += noise
    frame.to_csv("prices.csv", index=False)
    return frame


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-50, 50)), min_size=2, max_size=40))
def test_the_scores_are_scipys(rows):
    gold, predicted = np.array(rows).T + 1e6
    wanted = {"mse": np.mean((gold - predicted) ** 2), "mae": abs(gold - predicted).mean()}
    varies = np.ptp(gold) and np.ptp(predicted)
    for name, test in {"pearson": stats.pearsonr, "spearman": stats.spearmanr}.items():
        wanted[name] = test(gold - 1e6, predicted - 1e6).statistic if varies else 0
    assert VALUES.scores(gold, predicted) == pytest.approx(wanted, abs=1e-7)


@pytest.mark.parametrize(
    ("name", "test"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]
)
def test_a_correlations_rows_vary_as_it_does_when_resampled(name, test):
    draw = np.random.default_rng(0)
    gold = draw.integers(0, 4, 400)
    predicted = gold + draw.normal(0, 0.6, 400)
    rows = VALUES.counts(gold, predicted).toarray()[:, VALUES.names.index(name)]
    picks = draw.integers(400, size=(300, 400))
    exact = [test(gold[each], predicted[each]).statistic for each in picks]
    assert np.std(rows[picks].mean(axis=1) - exact) < 0.25 * np.std(exact)


@pytest.mark.parametrize("variant", ["tfidf_lr absolute", "lstm huber", "bert squared"])
def test_each_model_learns_values_in_their_own_units(prices, tiny_bert, cli, variant):
    model, loss = variant.split()
    result = duibi.train(
        *DATA, *model_overrides(model, tiny_bert), f"loss={loss}", "epochs=8", "metric=mae"
    )
    assert result.metrics["test/mae"] < 900
    assert result.objective == -result.metrics["dev/mae"]
    good, blank = cli(
        "predict", result.hash, "--text", "今天非常满意，米饭", "--text", " ", "--json"
    ).lines
    assert good["value"] == pytest.approx(54_000, abs=1500)
    assert blank["value"] is None


def test_the_linear_model_is_ridge_regression(prices):
    result, splits = duibi.train(*DATA), plan(*DATA).dataset.splits
    featurizer = Tfidf(True, 2, "log_tfidf", 1, None)
    ridge = Ridge(tol=1e-9).fit(
        featurizer.fit(splits["train"]).matrix, [e.value for e in splits["train"]]
    )
    found = [e.value for e in duibi.predict(result, [e.text for e in splits["test"]])]
    assert found == pytest.approx(ridge.predict(featurizer(splits["test"]).matrix), abs=5)


def test_a_smaller_error_wins_everywhere(prices, cli):
    study = "folds: null\nmodels: {tfidf_lr: {model.module.c: [0.001, 1]}}\n"
    Path("s.yaml").write_text(study + "variants: {weak: {model.module.c: 0.003}}", "utf-8")
    outcome = cli("sweep", "s.yaml", *DATA, "metric=mse", "--json", "--html", "r.html").lines[-1]
    best, [pair] = outcome["models"][0], outcome["pairs"]
    assert (best["model"], best["settings"]) == ("tfidf_lr", {"model.module.c": "1"})
    assert 1 < best["low"] < best["mean"] < best["high"]
    assert (pair["a"], pair["verdict"], pair["high"] < 0) == ("tfidf_lr", "better", True)
    assert outcome["verdict"][0].startswith(
        f"TF-IDF/LR is {-pair['difference']:,.0f} better than weak"
    )
    assert f"<b>{best['mean']:,.0f}</b>" in Path("r.html").read_text("utf-8")
    assert duibi.reproduce(best["hashes"][0]).match
    assert duibi.compare(metric="spearman").models[0].high <= 1


def test_a_file_gives_the_same_values_however_it_was_saved(prices):
    prices.to_excel("a.xlsx", index=False)
    prices.to_json("a.jsonl", orient="records", lines=True)
    prices[["评论", "价格"]].to_csv(
        "a.tsv", sep="\t", header=False, index=False, float_format="%.4e"
    )
    wide = str.maketrans("0123456789.", "０１２３４５６７８９．")
    prices.assign(价格=prices["价格"].astype(str).str.translate(wide)).to_csv(
        "a.csv", encoding="gbk"
    )
    total = f"201,合计,{prices['价格'].sum()}\n"
    Path("total.csv").write_text(Path("prices.csv").read_text("utf-8") + total, "utf-8")
    files = "prices.csv", "total.csv", "a.xlsx", "a.jsonl", "a.tsv", "a.csv"
    assert len({plan("task=regress", f"data.train={file}").hash for file in files}) == 1
    assert duibi.reproduce(duibi.train("task=regress", data=prices)).match


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1,234", "no unit or comma"),
        ("inf", "data.no_label"),
        ("5元", "on line 5"),
        ("1e99", "1e18"),
    ],
)
def test_a_cell_that_is_no_number_is_named(prices, cli, cell, message):
    prices["价格"] = prices["价格"].astype(str).mask(prices.index == 3, cell)
    prices.to_csv("prices.csv", index=False)
    assert message in cli("train", *DATA, code=2).err
