import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from stories import GOLD, answers

from duibi.analysis.bootstrap import Seeds, resample
from duibi.analysis.significance import Estimate, holm
from duibi.metrics import LabelScorer

SCORER = LabelScorer(GOLD)
SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "experiments/benchmarks/verdicts.py"))


def estimate(first, second, gold=GOLD):
    """Each side is a list of accuracies, one for each seed, or one accuracy for a fixed model."""
    models = [
        Seeds(
            [SCORER.counts(gold, answers(a, luck, gold)) for a in np.atleast_1d(side)],
            is_random=isinstance(side, list),
        )
        for luck, side in enumerate([first, second])
    ]
    return Estimate(*resample(models, SCORER, "accuracy"))


def right(accuracies, luck):
    return np.mean([np.equal(answers(a, luck), GOLD) for a in np.atleast_1d(accuracies)], axis=0)


@pytest.mark.parametrize(
    ("first", "second", "freedom"),
    [
        (0.9, 0.85, None),
        ([0.88, 0.9, 0.93], 0.85, 2),
        ([0.88, 0.9, 0.93], [0.8, 0.85, 0.86], "welch"),
        ([0.88, 0.9, 0.93, 0.9, 0.91], [0.84, 0.86], 1),
    ],
)
def test_the_interval_adds_scipys_bootstrap_and_t_in_squares(first, second, freedom):
    gaps = right(first, 0) - right(second, 1)
    rows = stats.bootstrap([gaps], np.mean, method="percentile", rng=1).confidence_interval
    variance = sum(stats.sem(side) ** 2 for side in (first, second) if isinstance(side, list))
    if freedom == "welch":
        freedom = stats.ttest_ind(first, second, equal_var=False).df
    seeds = stats.t.ppf(0.975, freedom) * variance**0.5 if freedom else 0
    below, above = (np.hypot(end - gaps.mean(), seeds) for end in rows)
    expected = gaps.mean() - below, gaps.mean() + above
    assert estimate(first, second).interval() == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("accuracy", [0.8, 0.84, 0.87, 0.9, 0.93])
def test_p_is_the_level_at_which_the_interval_reaches_zero(accuracy):
    found = estimate([accuracy - 0.004, accuracy, accuracy + 0.004], 0.85)
    assert min(map(abs, found.interval(found.p))) < 1e-4


def test_a_handful_of_rows_gives_no_verdict():
    assert estimate(1.0, 0.0, gold=GOLD[:4]).p == 1 / 8


@given(st.lists(st.floats(0, 0.08) | st.none(), max_size=8))
def test_holm_rejects_what_the_adjusted_p_values_reject(p_values):
    ranked = sorted(p for p in p_values if p is not None)
    passed = np.logical_and.accumulate(
        [p <= 0.05 / (len(ranked) - i) for i, p in enumerate(ranked)]
    )
    ours = [
        p for p, level in zip(p_values, holm(p_values), strict=True) if p is not None and p <= level
    ]
    assert sorted(ours) == ranked[: int(passed.sum())]


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_false_verdicts_are_rare_and_real_gaps_are_found(seeds):
    rate, worlds = SIMULATION["verdict_rate"], SIMULATION["WORLDS"].values()
    assert np.mean([rate(world, 200, seeds, 0, trials=150) for world in worlds]) <= 0.055
    if seeds > 2:
        assert np.mean([rate(world, 1000, seeds, 0.08, trials=25) for world in worlds]) > 0.9


def test_few_groups_give_no_more_false_verdicts():
    assert SIMULATION["false_verdicts_with_groups"](8, trials=400) < 0.075  # 0.12 if not widened
