"""Several models' scores on the same resamples of the test rows.

It needs only per-row counts and their scorer, so it serves any task's score.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from duibi.metrics import Scorer

RESAMPLES = 2000
_CELLS_AT_ONCE = 2**22


class Seeds(NamedTuple):
    """One model's runs: for each seed, the (rows, columns) counts of the same rows."""

    counts: Sequence[sparse.csr_array]
    is_random: bool


@dataclass(frozen=True)
class Sample:
    """A model's scores. All the samples of one call to `resample` saw the same draws of rows."""

    totals: np.ndarray  # (seeds, columns)
    scores: np.ndarray  # (seeds,)
    deviations: np.ndarray  # (resamples,): of the mean over the seeds, from its own mean
    fold_scores: np.ndarray  # (folds,), each a mean over the seeds
    unit_counts: sparse.csr_array  # (rows or groups, relevant columns), summed over the seeds
    is_random: bool
    units: float  # how many rows, or equal groups, the rows are worth
    bias: float  # see Scorer.bias
    swing: float  # see Scorer.swing

    @property
    def seeds(self) -> int:
        return len(self.scores)

    @property
    def lacks_seeds(self) -> bool:
        return self.is_random and self.seeds == len(self.fold_scores) == 1


def resample(
    models: Sequence[Seeds],
    scorer: Scorer,
    metric: str,
    groups: Sequence[Hashable] | None = None,
    folds: Sequence[Hashable] | None = None,
) -> list[Sample]:
    """Each model's bootstrap sample. Rows that share a value in `groups` are drawn together."""
    runs = [counts for model in models for counts in model.counts]
    rows = runs[0].shape[0]
    by_fold, by_unit = _gathering(folds or [0] * rows), _gathering(groups or range(rows))
    counts = sparse.hstack(runs, format="csr")
    fold_totals = (by_fold @ counts).toarray().reshape(by_fold.shape[0], len(runs), -1)
    totals, fold_scores = fold_totals.sum(axis=0), scorer.score(metric, fold_totals)
    resampled = np.concatenate(
        [
            scorer.resampled_score(metric, drawn.reshape(-1, *totals.shape))
            for drawn in _resampled_totals(by_unit @ counts)
        ]
    )
    units = rows**2 / float((by_unit.sum(axis=1) ** 2).sum())
    samples, start = [], 0
    for seeds, is_random in models:
        own = slice(start, start := start + len(seeds))
        means = resampled[:, own].mean(axis=1, dtype=float)
        samples.append(
            Sample(
                totals=totals[own],
                scores=scorer.score(metric, totals[own]),
                deviations=means - means.mean(),
                fold_scores=fold_scores[:, own].mean(axis=1),
                unit_counts=(by_unit @ sum(seeds[1:], seeds[0]))[:, scorer.columns(metric)],
                is_random=is_random,
                units=units,
                bias=float(np.mean([scorer.bias(metric, each) for each in totals[own]])),
                swing=scorer.swing(metric, totals[own].mean(axis=0)),
            )
        )
    return samples


def _gathering(keys: Sequence[Hashable]) -> sparse.csr_array:
    """The matrix that sums the rows of each key."""
    index = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    places = [index[key] for key in keys], np.arange(len(keys))
    return sparse.csr_array((np.ones(len(keys)), places))


def _resampled_totals(counts: sparse.csr_array) -> Iterator[np.ndarray]:
    """The summed counts of the resamples, some (resamples, columns) at a time, for every run."""
    draw, (units, columns) = np.random.default_rng(0), counts.shape
    # Units with equal counts are drawn as one kind, which is quicker and ignores their order.
    marks = counts @ draw.integers(2**30, size=columns).astype(float)
    _, firsts, sizes = np.unique(marks, return_index=True, return_counts=True)
    kinds, kind_of = counts[firsts].astype(np.float32), np.arange(len(sizes)).repeat(sizes)
    if kinds.nnz > 0.05 * len(sizes) * columns:  # BLAS is then faster, zeros and all
        kinds = kinds.toarray()
    at_once = max(1, _CELLS_AT_ONCE // max(len(sizes), columns))
    for done in range(0, RESAMPLES, at_once):
        weights = np.empty((min(at_once, RESAMPLES - done), len(sizes)), np.float32)
        if len(sizes) < 100 + units / 10:
            weights[:] = draw.multinomial(units, sizes / units, size=len(weights))
        else:
            for row in weights:
                drawn = kind_of[draw.integers(units, size=units)]
                row[:] = np.bincount(drawn, minlength=len(sizes))
        yield weights @ kinds
