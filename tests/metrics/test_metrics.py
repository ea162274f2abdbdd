from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies as st
from mlflow.utils.validation import _validate_metric_name
from sklearn import metrics

from duibi.analysis import confusion_svg
from duibi.metrics import confusion, label_scores, scale_of
from duibi.store.metric_names import escape_name, unescape_name


def test_scores_equal_values_computed_by_hand():
    scores = label_scores(list("aaab"), list("aabb"), ["a", "b"])
    assert scores["accuracy"] == 0.75  # over rows; the mean over classes would be 5/6
    assert scores["macro_f1"] == pytest.approx((0.8 + 2 / 3) / 2)
    assert scores["weighted_f1"] == pytest.approx((3 * 0.8 + 2 / 3) / 4)
    assert (scores["precision/b"], scores["recall/b"]) == (0.5, 1.0)


@given(st.lists(st.tuples(st.sampled_from("abcx"), st.sampled_from("abcd")), min_size=1))
def test_scores_equal_scikit_learns(pairs):
    gold, predicted = zip(*pairs, strict=True)  # x is unknown to the model; e never occurs
    scores = label_scores(gold, predicted, list("abcde"))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(gold, predicted))
    for average in ("macro", "weighted"):
        expected = metrics.f1_score(gold, predicted, average=average, zero_division=0)
        assert scores[f"{average}_f1"] == pytest.approx(expected)
    each = metrics.precision_recall_fscore_support(gold, predicted, labels=["a"], zero_division=0)
    ours = [scores[f"{name}/a"] for name in ("precision", "recall", "f1")]
    assert ours == pytest.approx([values[0] for values in each[:3]])


@given(
    st.text("体育（）、，()+#@[]/._x2B: ", min_size=1, max_size=12)
    | st.text(min_size=1, max_size=12)
)
def test_any_label_makes_a_metric_name_that_reads_back(label):
    name = f"test/f1/{label}"
    _validate_metric_name(escape_name(name))
    assert unescape_name(escape_name(name)) == name


def test_long_labels_stay_apart():
    names = {escape_name(f"test/f1/{'（' * 100}{end}") for end in "ab"}
    assert len(names) == 2
    assert max(map(len, names)) <= 250


def test_the_confusion_matrix_keeps_labels_as_text():
    gold = ["体育（足球）"] * 3 + ["<b>&\x1b"]
    picture = confusion_svg(confusion(gold, [gold[0], gold[0], gold[3], gold[3]]), "title")
    texts = [node.text for node in ElementTree.fromstring(picture).findall("{*}text")]
    assert texts[3:] == ["2", "1", "1", *["体育（足球）"] * 2, *["<b>& "] * 2]


def test_a_scale_is_the_same_on_every_split():
    assert scale_of("test_unseen/mae") == scale_of("dev/mae") == scale_of("mae")
    assert scale_of("test/f1/好").least == 0
    assert scale_of("test/kappa").least == -1
