"""The comparison over folds and over several splits, and the intervals of small classes."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score
from stories import GOLD, answers, compared, folded, run

from duibi.analysis import formats, judge
from duibi.analysis.bootstrap import Seeds, resample
from duibi.analysis.report import html_report
from duibi.analysis.significance import Estimate
from duibi.metrics import VALUES, LabelScorer


def stretches(*accuracies, luck=0):
    """Answers for five folds of 200 rows."""
    return [x for n, share in enumerate(accuracies) for x in answers(share, luck + n, GOLD[:200])]


def split(model, data_seed, accuracy, luck=0):
    texts = [f"文{data_seed}-{number}" for number in range(1000)]
    options = {"rows": f"a{data_seed} b{data_seed}", "settings": {"data.seed": str(data_seed)}}
    return run(model, None, answers(accuracy, luck), texts=texts, **options)


def test_the_score_is_over_all_folds_predictions_together():
    gold = ["稀"] * 10 + GOLD[10:]
    said = answers(0.8, gold=gold)
    comparison = compared(folded("lr", said, gold=gold), "macro_f1")
    [group] = comparison.models
    assert group.mean == pytest.approx(f1_score(gold, said, average="macro"))
    assert abs(group.mean - np.mean(group.scores)) > 0.01
    assert (comparison.rows, comparison.folds, group.folds) == (1000, 5, [0, 1, 2, 3, 4])
    assert (group.train_rows, comparison.sizes, comparison.cautions[1:]) == (802, [], [])


def test_where_the_folds_disagree_the_interval_is_students():
    shares = [0.95, 0.8, 0.9, 0.78, 0.92]
    runs = folded("lstm", stretches(*shares), is_random=True) + folded("lr", stretches(*[0.8] * 5))
    comparison = compared(runs)
    [pair] = comparison.pairs
    expected = stats.ttest_1samp(np.array(shares) - 0.8, 0)
    assert (pair.low, pair.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert (pair.p, pair.verdict) == (pytest.approx(expected.pvalue, rel=1e-3), "cannot tell")
    assert "about 1.8 times as many labelled rows would settle it" in comparison.verdict[0]
    assert (pair.seeds_needed, comparison.next_steps) == (None, [])


def test_where_the_folds_agree_the_interval_is_the_pooled_rows():
    first, second = stretches(*[0.85] * 5), stretches(*[0.8] * 5, luck=5)
    [over_folds] = compared(folded("a", first) + folded("b", second)).pairs
    [pooled] = compared([run("a", None, first), run("b", None, second)]).pairs
    assert (over_folds.low, over_folds.high) == pytest.approx((pooled.low, pooled.high))
    assert over_folds.high - over_folds.low > 0.06


def test_a_models_own_interval_allows_for_the_training_rows_that_its_folds_share():
    said = stretches(*[0.85] * 5)
    [over_folds], [pooled] = (
        compared(runs).models for runs in (folded("a", said), [run("a", None, said)])
    )
    assert (over_folds.high - over_folds.low) / (pooled.high - pooled.low) == pytest.approx(
        1.25**0.5
    )


def test_a_model_that_lacks_folds_is_compared_on_the_others_and_told_how_to_get_them():
    runs = folded("lstm", stretches(*[0.9] * 5), folds=[0, 1, 3], is_random=True)
    runs += folded("lr", stretches(0.8, 0.8, 0.1, 0.8, 0.1))
    findings = judge("x", runs, "accuracy")
    comparison, [pair] = findings.comparison, findings.comparison.pairs
    assert (pair.rows, pair.difference) == (600, pytest.approx(0.1))
    assert "on the 600 test rows that both have" in comparison.verdict[0]
    assert any("LSTM has no finished run for 2 of the 5 folds" in x for x in comparison.cautions)
    assert comparison.next_steps == ["duibi train -m model=lstm seed=0,1,2,3,4"]
    assert "fold 3: 90.0" in html_report(findings)
    assert "1,000 test rows in 5 folds" in formats.latex(comparison)


def test_one_fold_of_a_random_model_gives_no_verdict():
    runs = folded("lstm", answers(0.99), folds=[2], is_random=True) + folded("lr", answers(0.6))
    assert [(pair.p, pair.verdict) for pair in compared(runs).pairs] == [(None, "cannot tell")]


def test_an_error_is_compared_over_folds_too():
    gold = np.linspace(0, 1, 100)
    counts = [VALUES.counts(gold, gold + np.repeat(x, 20)) for x in ([1, 2, 3, 4, 5], [1] * 5)]
    models = [Seeds([each], False) for each in counts]
    found = Estimate(*resample(models, VALUES, "mae", folds=np.arange(5).repeat(20).tolist()))
    expected = stats.ttest_1samp([0, 1, 2, 3, 4], 0).confidence_interval()
    assert found.interval() == pytest.approx(tuple(expected))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (3, 0, 2, 1)])
def test_all_splits_are_used_in_whatever_order(order):
    runs = [
        split("a", 0, 0.877),
        split("b", 0, 0.8, 1),
        split("a", 4, 0.8),
        split("b", 4, 0.838, 1),
    ]
    comparison = compared([runs[place] for place in order])
    [pair] = comparison.pairs
    pair = pair if pair.a == "a" else pair.reversed()
    assert (comparison.rows, comparison.splits, comparison.earlier) == (2000, 2, [])
    assert (pair.difference, pair.verdict) == (pytest.approx(0.0195), "cannot tell")
    assert pair.difference - pair.low == pytest.approx(12.706 * 0.0575, rel=1e-3)
    assert comparison.models[0].command.endswith("data.seed=0,4")


def test_where_few_splits_are_the_doubt_more_are_advised():
    runs = [split("a", 0, 0.9), split("b", 0, 0.8), split("a", 4, 0.86), split("b", 4, 0.8)]
    comparison = compared(runs)
    assert comparison.pairs[0].splits_needed == 3
    assert comparison.next_steps[0] == "duibi train -m model=a data.seed=0,4,1"


@pytest.mark.parametrize("rows_a_class", [1, 8])
def test_macro_f1s_interval_holds_the_score_on_fresh_rows_where_classes_are_small(rows_a_class):
    draw, scorer = np.random.default_rng(0), LabelScorer(range_of := list(map(str, range(500))))

    def counts(rows):
        gold = np.repeat(range_of, rows)
        guesses = np.where(draw.random(len(gold)) < 0.577, gold, draw.choice(range_of, len(gold)))
        return scorer.counts(gold.tolist(), guesses.tolist())

    fresh = scorer.score("macro_f1", counts(100).sum(axis=0))
    held = 0
    for _ in range(3):
        found = Estimate(*resample([Seeds([counts(rows_a_class)], False)], scorer, "macro_f1"))
        low, high = found.interval()
        held += low < fresh < high
        assert low + 0.01 < found.value < high - 0.01 < low + 0.16 / rows_a_class**0.5
    assert held >= 2 + (rows_a_class == 1)


def test_equal_answers_on_few_rows_leave_room_for_a_gap():
    few = {"gold": GOLD[:30]}
    comparison = compared([run(model, None, GOLD[:30], **few) for model in "ab"])
    assert comparison.pairs[0].high == pytest.approx(3 / 30, abs=0.02)  # the rule of three
    assert comparison.cheapest is None
