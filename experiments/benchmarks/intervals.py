"""How often the 95% interval misses the truth, on datasets drawn from real text.

Each draw is cut by duibi's splitter and judged by its test. The truth is the score on the rows that
were not drawn. For folds and for one split it is the mean over all draws, since they ask which
learner is better at that size. For a given test set it is that of the draw's own training rows.

    python experiments/benchmarks/intervals.py [--draws N] [--data NAME…] [--rows N…]
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from duibi.analysis.bootstrap import Seeds, resample
from duibi.analysis.significance import Estimate
from duibi.config.compose import Composer
from duibi.data import Example, load_dataset
from duibi.data.cutting import Cut
from duibi.metrics import LabelScorer

FOLDS = SEEDS = 5
TRUE_SEEDS = 10  # further ones, over which the random learner's truth is taken
METRICS = ("accuracy", "macro_f1")
DESIGNS = ("folds", "given test set", "one split")
LEARNERS = ("ridge", "bayes", "random")
# What is estimated: a learner's score, less that of another.
QUESTIONS = {"fixed": ("ridge", "bayes"), "random": ("random", "ridge"), "own": ("ridge",)}
ONE_SPLIT_ROWS = 1000  # the size at which one split is also tried


class Pool:
    """A dataset's distinct texts, as the characters that each has. `line` is a row's number."""

    def __init__(self, examples: Sequence[Example], by: str = "random") -> None:
        distinct = {example.key: example for example in examples}.values()
        self.examples = [replace(example, line=row) for row, example in enumerate(distinct)]
        self.by, self.scorer = by, LabelScorer(example.label for example in distinct)
        self.gold = np.array([[c in e.labels for c in self.scorer.index] for e in distinct])
        index: dict[str, int] = {}
        rows = [[index.setdefault(c, len(index)) for c in sorted(set(e.text))] for e in distinct]
        values = np.concatenate([np.full(len(row), len(row) ** -0.5) for row in rows])
        starts = np.cumsum([0, *map(len, rows)])
        self.features = sparse.csr_array((values, np.concatenate(rows), starts), dtype=np.float32)

    @classmethod
    def named(cls, name: str) -> Pool:
        settings = Composer().settings([f"data={name}"]).data
        splits = load_dataset(settings).splits.values()
        return cls([example for rows in splits for example in rows], settings.split_by)

    def counts(self, rows: np.ndarray, given: np.ndarray) -> np.ndarray:
        """As LabelScorer.counts gives them, but dense, and from (rows, classes) marks."""
        gold = self.gold[rows]
        parts = [gold & given, given, gold]
        if self.scorer.is_multi:
            parts += [(gold == given).all(axis=1)[:, None], np.ones((len(rows), 1), bool)]
        return np.hstack(parts)


class Linear(NamedTuple):
    """It gives the class that scores highest, and in multi-label data any other above 0."""

    weights: np.ndarray
    bias: np.ndarray

    def predict(self, features: sparse.csr_array, is_multi: bool) -> np.ndarray:
        scores = features @ self.weights + self.bias
        given = scores > 0 if is_multi else np.zeros(scores.shape, bool)
        given[np.arange(len(scores)), scores.argmax(axis=1)] = True
        return given


def ridge(x: sparse.csr_array, y: np.ndarray, penalty: float = 0.5, steps: int = 6) -> Linear:
    """By a few steps of conjugate gradients."""
    mean, turned = y.mean(axis=0), x.T
    residual = turned @ (y - mean)
    weights, direction, size = np.zeros_like(residual), residual.copy(), (residual**2).sum(axis=0)
    for _ in range(steps):
        moved = turned @ (x @ direction) + penalty * direction
        step = size / ((direction * moved).sum(axis=0) + 1e-12)
        weights, residual = weights + step * direction, residual - step * moved
        size, before = (residual**2).sum(axis=0), size
        direction = residual + size / (before + 1e-12) * direction
    return Linear(weights, mean - 0.5)


def bayes(x: sparse.csr_array, y: np.ndarray, seed: int | None = None) -> Linear:
    """Naive Bayes, each class against the rest. With a seed, on 70% of the rows and characters."""
    rows, columns = np.ones((len(y), 1), np.float32), np.ones((x.shape[1], 1), np.float32)
    if seed is not None:
        draw = np.random.default_rng(seed)
        rows, columns = (each * (draw.random(each.shape) < 0.7) for each in (rows, columns))
    inside = x.T @ (y * rows)
    everywhere = x.T @ rows
    inside, outside = (
        np.log((side + 0.05) / (side + 0.05).sum(axis=0)) for side in (inside, everywhere - inside)
    )
    share = (y.sum(axis=0) + 1) / (len(y) + 2)
    return Linear(4 * (inside - outside) * columns * (everywhere > 0), np.log(share / (1 - share)))


class Draw:
    """One dataset, and what its intervals and the rows not drawn say of each question."""

    def __init__(self, pool: Pool, size: int, number: int) -> None:
        self.pool, self.random = pool, np.random.default_rng([size, number])
        order = self.random.permutation(len(pool.examples))
        self.examples, self.rest = [pool.examples[row] for row in order[:size]], order[size:]
        self.cut = Cut({"train": self.examples}, pool.by, seed=0)
        self.rest_features = pool.features[self.rest]

    def outcomes(self, design: str) -> dict[tuple[str, str], tuple[float, float, float]]:
        """The interval's ends and the score on the rows not drawn, by metric and question."""
        if design == "folds":
            splits = [self.cut.splits(FOLDS, fold) for fold in range(FOLDS)]
        elif design == "one split":
            splits = [self.cut.splits()]
        else:
            tenth = len(self.examples) // 10
            given = {"train": self.examples[tenth:], "test": self.examples[:tenth]}
            splits = [Cut(given, self.pool.by, seed=0).splits()]
        true_seeds = TRUE_SEEDS if design == "given test set" else 1
        seeds = 1 if design == "folds" else SEEDS
        fitted = [self._fit(each["train"], seeds) for each in splits]
        tests = [_numbers(each["test"]) for each in splits]
        models = [
            Seeds(self._counts([each[name] for each in fitted], tests), is_random=name == "random")
            for name in LEARNERS
        ]
        folds = [fold for fold, rows in enumerate(tests) for _ in rows]
        fresh = fitted[0] | {"random": self._fit(splits[0]["train"], true_seeds, False)["random"]}
        totals = {name: self._totals_on_rest(fresh[name]) for name in LEARNERS}
        outcomes, scorer = {}, self.pool.scorer
        for metric in METRICS:
            samples = dict(
                zip(LEARNERS, resample(models, scorer, metric, None, folds), strict=True)
            )
            for question, names in QUESTIONS.items():
                first, *second = (scorer.score(metric, totals[name]).mean() for name in names)
                interval = Estimate(*(samples[name] for name in names)).interval()
                outcomes[metric, question] = (*interval, first - sum(second))
        return outcomes

    def _fit(self, train: list[Example], seeds: int, fixed: bool = True) -> dict[str, list[Linear]]:
        rows = _numbers(train)
        x, y = self.pool.features[rows], self.pool.gold[rows].astype(np.float32)
        fitted = {"random": [bayes(x, y, seed) for seed in self.random.integers(2**32, size=seeds)]}
        return fitted | ({"ridge": [ridge(x, y)], "bayes": [bayes(x, y)]} if fixed else {})

    def _counts(
        self, by_fold: list[list[Linear]], tests: list[np.ndarray]
    ) -> list[sparse.csr_array]:
        """For each seed, over all the folds' test rows."""
        pool, counts = self.pool, []
        for models in zip(*by_fold, strict=True):
            given = [
                model.predict(pool.features[rows], pool.scorer.is_multi)
                for model, rows in zip(models, tests, strict=True)
            ]
            dense = pool.counts(np.concatenate(tests), np.concatenate(given))
            counts.append(sparse.csr_array(dense, dtype=float))
        return counts

    def _totals_on_rest(self, models: list[Linear]) -> np.ndarray:
        given = (model.predict(self.rest_features, self.pool.scorer.is_multi) for model in models)
        ones = np.ones(len(self.rest), np.float32)
        return np.stack([ones @ self.pool.counts(self.rest, each) for each in given])


def _numbers(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.line for example in examples])


def coverage(
    pool: Pool, size: int, draws: int, designs: Sequence[str]
) -> dict[tuple[str, str, str], tuple[float, float]]:
    """The share of intervals that miss, and their mean half-width, by design, metric, question."""
    found = defaultdict(list)
    for number in range(draws):
        draw = Draw(pool, size, number)
        for design in designs:
            for key, outcome in draw.outcomes(design).items():
                found[design, *key].append(outcome)
    cells = {}
    for key, outcomes in found.items():
        low, high, truth = np.transpose(outcomes)
        truth = truth if key[0] == "given test set" else truth.mean()
        cells[key] = float(np.mean((truth < low) | (truth > high))), float(np.mean(high - low) / 2)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--data", nargs="+", default=["waimai", "csl_category", "car_topics"])
    parser.add_argument("--rows", nargs="+", type=int, default=[300, 1000, 5000])
    arguments = parser.parse_args()
    columns = [(metric, question) for metric in METRICS for question in QUESTIONS]
    print(f"Misses in {arguments.draws} draws, in %, and the half-width in points\n")
    print(f"| Data | Rows | Design | {' | '.join(map(', '.join, columns))} |")
    print(f"|{'---|' * (3 + len(columns))}")
    pools = {name: Pool.named(name) for name in arguments.data}
    for size in arguments.rows:
        designs = DESIGNS if size == ONE_SPLIT_ROWS else DESIGNS[:2]
        for name, pool in pools.items():
            found = coverage(pool, size, arguments.draws, designs)
            for design in designs:
                cells = (found[design, *column] for column in columns)
                shown = " | ".join(f"{100 * miss:.1f} ±{100 * half:.1f}" for miss, half in cells)
                print(f"| `{name}` | {size:,} | {design} | {shown} |", flush=True)


if __name__ == "__main__":
    main()
