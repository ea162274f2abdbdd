"""Gives groups their intervals, and tests pairs of them on the rows that both have answered."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from duibi.analysis.bootstrap import Sample
from duibi.analysis.comparison import Group, Pair, Verdict
from duibi.analysis.evidence import Evidence
from duibi.analysis.groups import contenders
from duibi.analysis.significance import Estimate, holm

_MOST_FOR_ALL_PAIRS = 10

type Match = tuple[Group, Group]


class Needs(NamedTuple):
    seeds_needed: int | None = None
    rows_needed: int | None = None
    splits_needed: int | None = None


class Bench:
    def __init__(self, evidence: Evidence, groups: Sequence[Group]) -> None:
        self.evidence = evidence
        self._groups = list({group.hashes[0]: group for group in groups}.values())
        self._samples: dict[bytes, dict[str, Sample]] = {}  # by rows, then by first hash

    def score(self, group: Group) -> None:
        """Fills in its score over all its folds together, and its intervals."""
        evidence = self.evidence
        every = evidence.shared(group, among=evidence.every)
        mean, group.low, group.high = self.estimate(group, every)
        if len(evidence.answers[group.hashes[0]].rows) < len(every):
            group.mean = mean
        group.collapsed = evidence.collapsed(group)
        if evidence.leaks and len(unseen := evidence.shared(group)):
            group.unseen, group.unseen_low, group.unseen_high = self.estimate(group, unseen)
            group.unseen_scores = evidence.run_scores(group)

    def estimate(self, group: Group, rows: np.ndarray) -> tuple[float, float, float]:
        """Its score on these rows, and the interval of that."""
        estimate = Estimate(self._sample(group, rows))
        low, high = estimate.interval()
        return estimate.value, max(low, group.scale.least), min(high, group.scale.most)

    def pairs(self, matches: Sequence[Match]) -> list[Pair]:
        """One family of tests, for Holm's correction. Two that share no row make no pair."""
        matches = [match for match in matches if len(self.evidence.shared(*match))]
        gaps = [self._gap(*match) for match in matches]
        p_values = [
            gap.p if self.evidence.is_fair and not (a.lacks_seeds or b.lacks_seeds) else None
            for (a, b), gap in zip(matches, gaps, strict=True)
        ]
        tests = zip(matches, gaps, p_values, holm(p_values), strict=True)
        return [self._pair(*match, gap, p, level) for match, gap, p, level in tests]

    def needs(self, a: Group, b: Group, level: float, bound: float) -> Needs:
        """What would tell on which side of `bound` the score of `a` less that of `b` lies."""
        return self._needs(self._gap(a, b), len(self.evidence.shared(a, b)), level, bound)

    def _pair(self, a: Group, b: Group, gap: Estimate, p: float | None, level: float) -> Pair:
        rows, (low, high) = len(self.evidence.shared(a, b)), gap.interval(level)
        outcome: Verdict = "cannot tell"
        needs, widest = Needs(), a.scale.most - a.scale.least
        if p is not None and p <= level:
            outcome = "better" if a.scale.sign * gap.value > 0 else "worse"
        else:  # too few differing rows, or one seed, leave more doubt than the interval knows of
            low, high = min(low, 0.0), max(high, 0.0)
            needs = needs if p is None else self._needs(gap, rows, level)
        return Pair(
            *(a.model, b.model, a.name, b.name),
            difference=gap.value,
            low=max(low, -widest),
            high=min(high, widest),
            p=p,
            verdict=outcome,
            **needs._asdict(),
            metric=a.metric,
            level=level,
            rows=rows,
        )

    def _needs(self, gap: Estimate, rows: int, level: float, bound: float = 0) -> Needs:
        if not (remedy := gap.remedy(level, bound, self.evidence.splits > 1)):
            return Needs()
        more_rows = math.ceil(remedy.rows_factor * rows) if remedy.rows_factor else None
        return Needs(remedy.seeds, more_rows, remedy.splits)

    def _gap(self, a: Group, b: Group) -> Estimate:
        rows = self.evidence.shared(a, b)
        return Estimate(self._sample(a, rows), self._sample(b, rows))

    def _sample(self, group: Group, rows: np.ndarray) -> Sample:
        """The group's bootstrap sample. All that answered these rows are resampled at once."""
        if (key := rows.tobytes()) not in self._samples:
            able = [
                g for g in self._groups if len(self.evidence.shared(g, among=rows)) == len(rows)
            ]
            samples = self.evidence.samples(able, rows)
            self._samples[key] = {g.hashes[0]: s for g, s in zip(able, samples, strict=True)}
        return self._samples[key][group.hashes[0]]


def matches_of(groups: Sequence[Group], reference: Group | None = None) -> list[Match]:
    """The pairs to test, of groups that come best on dev first. Among many, only the main ones."""
    if len(groups) > _MOST_FOR_ALL_PAIRS:
        finalists = {group.name for group in [*contenders(groups), reference] if group}
        groups = [group for group in groups if group.name in finalists]
    anchors = groups if len(groups) <= _MOST_FOR_ALL_PAIRS else [groups[0], reference]
    kept = {group.name for group in anchors if group}
    matches = [(a, b) for a, b in combinations(groups, 2) if a.name in kept or b.name in kept]
    return [(b, a) if a is reference else (a, b) for a, b in matches]
