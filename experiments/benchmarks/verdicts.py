"""How often the verdict is false, and how often it finds a real gap, on simulated test sets.

Rows vary in difficulty, which all models share. Each model has its own luck with each row, and a
random model's seed moves its skill and redraws a part of that luck.

    python experiments/benchmarks/verdicts.py [--trials N]
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from duibi.analysis.bootstrap import Seeds, resample
from duibi.analysis.significance import LEVEL, Estimate
from duibi.metrics import LabelScorer

ACCURACY = 0.85
SHARED, OWN, SEEDED = np.sqrt([0.7, 0.15, 0.15])  # the parts of a row's difficulty
TRIALS_AT_ONCE = 25
SCORER = LabelScorer("ab")
# What a row adds, by 2 * its gold class + whether the answer is right.
OUTCOMES = SCORER.counts(list("aabb"), list("baab"))


class World(NamedTuple):
    """The SD over seeds of each model's accuracy; None for a model without randomness."""

    a: float | None
    b: float | None


WORLDS = {
    "both random, SD 0.2": World(0.002, 0.002),
    "SD 2 against SD 0.5": World(0.02, 0.005),
    "SD 1 against fixed": World(0.01, None),
}


def runs(draw, gold, difficulty, accuracy, sd, seeds) -> Seeds:
    own = difficulty + OWN * draw.standard_normal(len(gold))
    counts = []
    for _ in range(1 if sd is None else seeds):
        skill = special.ndtri(accuracy + (sd or 0) * draw.standard_normal())
        is_right = own + SEEDED * draw.standard_normal(len(gold)) < skill
        counts.append(OUTCOMES[2 * gold + is_right])
    return Seeds(counts, is_random=sd is not None)


def verdict_rate(world: World, rows: int, seeds: int, gap: float, trials: int) -> float:
    """The share of trials with any verdict if `gap` is 0, and otherwise with the right one."""
    draw, found = np.random.default_rng([rows, seeds, round(1000 * gap)]), 0
    for done in range(0, trials, TRIALS_AT_ONCE):
        models = []
        for _ in range(min(TRIALS_AT_ONCE, trials - done)):
            test_set = draw.integers(2, size=rows), SHARED * draw.standard_normal(rows)
            models.append(runs(draw, *test_set, ACCURACY + gap, world.a, seeds))
            models.append(runs(draw, *test_set, ACCURACY, world.b, seeds))
        samples = resample(models, SCORER, "macro_f1")
        for estimate in map(Estimate, samples[::2], samples[1::2], strict=True):
            found += estimate.p <= LEVEL and (not gap or estimate.value > 0)
    return found / trials


def false_verdicts_with_groups(groups: int, trials: int) -> float:
    """Two fixed models, each with its own luck in each group of 50 rows."""
    draw, found, members = np.random.default_rng(groups), 0, np.arange(groups).repeat(50)
    for done in range(0, trials, TRIALS_AT_ONCE):
        models = []
        for _ in range(min(TRIALS_AT_ONCE, trials - done)):
            gold = draw.integers(2, size=len(members))
            for luck in 0.5 * draw.standard_normal((2, groups)):
                difficulty = luck[members] + SHARED * draw.standard_normal(len(members))
                models.append(runs(draw, gold, difficulty, ACCURACY, None, 1))
        samples = resample(models, SCORER, "macro_f1", members.tolist())
        found += sum(
            Estimate(*pair).p <= LEVEL for pair in zip(samples[::2], samples[1::2], strict=True)
        )
    return found / trials


def seconds_for_fifteen_runs(classes: int) -> float:
    draw, scorer = np.random.default_rng(0), LabelScorer(map(str, range(classes)))
    gold = draw.integers(classes, size=10_000)

    def counts() -> sparse.csr_array:
        guesses = np.where(draw.random(len(gold)) < ACCURACY, gold, draw.permutation(gold))
        return scorer.counts(list(map(str, gold)), list(map(str, guesses)))

    models = [Seeds([counts() for _ in range(5)], is_random=True) for _ in range(3)]
    started = time.perf_counter()
    a, b, c = resample(models, scorer, "macro_f1")
    assert all(Estimate(*pair).p for pair in ((a, b), (a, c), (b, c)))
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    for classes in (2, 15, 100):
        print(
            f"15 runs of 10,000 rows, {classes} classes: {seconds_for_fifteen_runs(classes):.2f} s"
        )
    for groups in (8, 20, 50):
        print(
            f"False verdicts with {groups} groups: {false_verdicts_with_groups(groups, trials):.1%}"
        )
    print(f"\nFalse verdicts in {trials:,} trials / power for 3 points in {trials // 5:,}, in %\n")
    print(f"| Rows | Seeds | {' | '.join(WORLDS)} |\n|{'---|' * (2 + len(WORLDS))}")
    for rows in (200, 1000, 10_000):
        for seeds in (2, 3, 5):
            cells = [
                f"{100 * verdict_rate(world, rows, seeds, 0, trials):.1f} / "
                f"{100 * verdict_rate(world, rows, seeds, 0.03, trials // 5):.0f}"
                for world in WORLDS.values()
            ]
            print(f"| {rows:,} | {seeds} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
