import pytest

from duibi.analysis import ScoredRun, compare_runs


def run(model, seed, test, dev=0.5, lr="1", rows="a"):
    metrics = {"test/f": test, "dev/f": dev, "cost/train_seconds": 2, "cost/peak_memory_mb": seed}
    metrics["rows/train"] = 9
    group = f"{model}-{lr}-{rows}"
    return ScoredRun(f"{group}-{seed}", model, group, rows, "env", seed, {"lr": lr}, metrics)


def test_seeds_make_one_row_with_their_mean_and_sd():
    runs = [run("bert", seed, score) for seed, score in enumerate([0.80, 0.82, 0.84])]
    [group] = compare_runs("x", runs, "f").models
    assert (group.mean, group.sd) == pytest.approx((0.82, 0.02))
    assert (group.seeds, group.train_seconds, group.peak_memory_mb) == ([0, 1, 2], 2, 2)


def test_a_model_is_shown_by_its_best_on_dev_among_those_with_most_seeds():
    runs = [run("bert", seed, test=0.9, dev=0.6, lr="1") for seed in (0, 1)]
    runs += [run("bert", seed, test=0.1, dev=0.7, lr="2") for seed in (0, 1)]
    runs += [run("bert", 0, test=0.9, dev=0.9, lr="3")]
    assert [g.settings for g in compare_runs("x", runs, "f").models] == [{"lr": "2"}]
    every = compare_runs("x", runs, "f", every_group=True).models
    assert [(group.settings_tried, group.total_seconds) for group in every] == [(3, 10)] * 3


def test_a_hash_counts_once_by_its_newest_run():
    [group] = compare_runs("x", [run("bert", 0, 0.7), run("bert", 0, 0.2)], "f").models
    assert (group.scores, group.sd) == ([0.7], None)


def test_runs_on_other_rows_stand_apart():
    comparison = compare_runs("x", [run("bert", 0, 0.7), run("lstm", 0, 0.9, rows="b")], "f")
    assert [[g.model for g in side] for side in (comparison.models, comparison.apart)] == [
        ["bert"],
        ["lstm"],
    ]
