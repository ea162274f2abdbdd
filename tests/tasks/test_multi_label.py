import json
import random

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, strategies as st
from samples import FILLER, read
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

import duibi
from duibi.data import Example
from duibi.losses import NO_TARGET, CrossEntropy
from duibi.metrics import label_scores
from duibi.tasks.labelling import SeveralLabels

TOPICS = {"口味": "很好吃", "速度": "特别失望", "餐具": "真不错"}


def posts(count):
    draw, rows = random.Random(0), {}
    while len(rows) < count:
        labels = tuple(sorted(draw.sample(list(TOPICS), draw.randint(1, 2))))
        rows["".join([*map(TOPICS.get, labels), *draw.choices(FILLER, k=3)])] = labels
    return [Example(text, labels) for text, labels in rows.items()]


def saved(path, rows, spell):
    pandas.DataFrame([(e.text, spell(e.label)) for e in rows], columns=["text", "label"]).to_csv(
        path, index=False
    )
    return path


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        list,
        tuple,
        np.array,
        ",".join,
        "，".join,
        "|".join,
        "、".join,
        "; ".join,
        lambda labels: "{" + ",".join(labels) + "}",
    ],
)
def test_lists_and_delimited_cells_are_found(tmp_path, spell):
    assert read(saved(tmp_path / "a.csv", posts(40), spell)).examples == posts(40)


def test_a_row_for_each_label_or_fasttext(tmp_path):
    rows = [Example(e.text, label) for e in posts(40) for label in e.label]
    assert read(saved(tmp_path / "a.csv", rows, str), multi_label=True).examples == posts(40)
    lines = (" ".join([*(f"__label__{x}" for x in e.label), e.text]) for e in posts(40))
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    assert read(tmp_path / "a.txt").examples == posts(40)


@pytest.mark.parametrize(
    "labels",
    [
        ["体育/足球", "体育/篮球", "体育", "足球", "篮球"],
        ["正面", "负面", "正面/负面"],
        ["[正面]", "[负面]"],
        ["C++", "C#", "C"],
        ["very good", "good", "very bad", "bad"],
    ],
)
def test_labels_that_only_look_delimited_stay_whole(tmp_path, labels):
    rows = [Example(f"文{n}", labels[n % len(labels)]) for n in range(30)]
    assert read(saved(tmp_path / "a.csv", rows, str)).examples == rows


def test_a_list_of_zeros_and_ones_marks_places(tmp_path):
    rows = [Example("甲", [1, 0, 1]), Example("乙", [0, 1, 0]), Example("丙", [0, 0, 0])]
    assert [e.label for e in read(saved(tmp_path / "a.csv", rows, str)).examples] == [
        ("0", "2"),
        ("1",),
        (),
    ]


@given(st.lists(st.tuples(*[st.sets(st.sampled_from("abc")).map(sorted).map(tuple)] * 2)))
def test_scores_equal_scikit_learns(rows):
    gold, predicted = zip((("a", "b"), ("c",)), *rows, strict=True)
    scores = label_scores(gold, predicted, list("abc"))
    marks = [MultiLabelBinarizer(classes=list("abc")).fit_transform(x) for x in (gold, predicted)]
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(*marks))
    for average in ("micro", "macro", "weighted"):
        expected = metrics.f1_score(*marks, average=average, zero_division=0)
        assert scores[f"{average}_f1"] == pytest.approx(expected)


def test_the_loss_sums_over_labels_and_ignores_filler():
    targets = torch.tensor([[1.0, 0.0], [NO_TARGET, NO_TARGET]])
    loss = CrossEntropy()(torch.tensor([[0.0, np.log(3)], [50, -50]]), targets)
    assert float(loss) == pytest.approx(np.log(2) + np.log(4))


@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), max_size=30))
def test_a_threshold_gives_the_best_f1_on_dev(rows):
    chances, wanted = map(np.array, zip(*[(2, True)] * 10, *rows, strict=True))
    labelling = SeveralLabels(["a"], [0.5], may_be_empty=True)
    labelling.tune(chances[:, None] / 10, [Example("", ("a",) * int(w)) for w in wanted])
    ours = metrics.f1_score(wanted, [bool(x) for x in labelling.decide(chances[:, None] / 10)])
    assert ours == max(metrics.f1_score(wanted, chances >= cut) for cut in set(chances))


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
def test_each_model_learns_and_predicts_with_its_dev_thresholds(project, small, cli, model):
    saved(project / "reviews.csv", posts(200), "|".join)
    run = duibi.train(*small[model], "epochs=6", "batch_size=8", "runtime.precision=fp32")
    assert run.metrics["test/micro_f1"] > 0.9
    folder = next(project.glob("mlruns/*/*/artifacts"))
    assert 0.5 not in json.loads((folder / "model/state.json").read_bytes())["task"]["thresholds"]
    stored = pandas.read_json(folder / "predictions_dev.jsonl", lines=True)
    again = duibi.predict(run, list(stored.text), "runtime.precision=fp32")
    assert [list(e.label) for e in again] == list(stored.label)
    assert cli("predict", run.hash, "--text", "很好吃真不错今天", "--json").json["label"] == [
        "口味",
        "餐具",
    ]
    assert cli("compare", "--metric", "micro_f1", "--json", "--html", "a.html").json["models"][0][
        "low"
    ]
