"""From finished runs to the comparison: intervals, verdicts, the cheapest model, data sizes."""

import math
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

from duibi.analysis import cautions, verdict
from duibi.analysis.audit import Audit
from duibi.analysis.comparison import Cheapest, Comparison, Group, Pair, Size, Verdict
from duibi.analysis.evidence import Evidence
from duibi.analysis.groups import (
    bundled,
    contenders,
    distinct_runs,
    qualified,
    ranked_groups,
    shown_groups,
)
from duibi.analysis.saved import Facts, ScoredRun
from duibi.analysis.significance import Estimate, Sample, holm
from duibi.errors import UserError, suggest
from duibi.metrics import Scale

_MOST_FOR_ALL_PAIRS = 10
_ENOUGH_SEEDS = 5


class Findings(NamedTuple):
    """A comparison, and what it was made from, which the report shows more of."""

    comparison: Comparison
    every_group: list[Group]
    runs: Mapping[str, ScoredRun]  # by hash
    evidence: Evidence
    audit: Audit | None  # not every stored run has one


def judge(
    experiment: str,
    runs: Sequence[ScoredRun],
    metric: str,
    every_group: bool = False,
    reference: str | None = None,
) -> Findings:
    """`runs` come newest first. Those scored on the same rows as the newest are compared."""
    aliases = {reference, qualified(reference or "", runs[0].model)}
    runs = distinct_runs(runs)
    current, *others = bundled(runs, lambda run: run.scored_on)
    if not (ranked := ranked_groups(current, metric)):
        known = [name[4:] for name in current[0].metrics if name.startswith("dev/")]
        known = [name for name in known if f"{current[0].split}/{name}" in current[0].metrics]
        raise UserError(f"{experiment} has no metric {metric}. {suggest(metric, sorted(known))}")
    models, by_size = shown_groups(ranked, every_group), _by_size(ranked)
    apart = [g for rows in others for g in shown_groups(ranked_groups(rows, metric), every_group)]
    by_hash = {run.hash: run for run in runs}
    comparison = Comparison(experiment, metric, models, apart)
    _add_facts(comparison, by_hash)

    wanted = [*models, *(group for groups in by_size for group in groups)]
    evidence = Evidence(
        {h: by_hash[h] for g in wanted for h in g.hashes}.values(), metric, current[0].split
    )
    for group in wanted:
        group.reason = next((evidence.lost[h] for h in group.hashes if h in evidence.lost), None)
    bench = _Bench(evidence, [group for group in wanted if not group.reason])
    comparison.split = "test_unseen" if evidence.leaks else evidence.split
    comparison.rows, comparison.is_fair = len(evidence.judged), evidence.is_fair

    tested = [group for group in models if not group.reason]
    candidates = [*contenders(tested), *tested]
    anchor = next(
        (g for g in candidates if aliases & {g.name, g.model, verdict.title(g.name)}), None
    )
    comparison.reference = anchor.name if anchor else None
    comparison.pairs = bench.pairs(_matches(tested, anchor))
    named = {group.name: group for group in tested}
    for pair in comparison.pairs:
        if pair.b_name == comparison.reference:
            named[pair.a_name].from_reference = pair
    finalists = contenders(tested) if evidence.is_fair else []
    # A student's time leaves out its teacher's.
    comparison.cheapest = _cheapest([g for g in finalists if not g.teacher], comparison.pairs)
    comparison.smallest = _smallest(finalists, comparison.pairs)
    comparison.sizes = _sizes([[g for g in groups if not g.reason] for groups in by_size], bench)
    audit = _audit(models, by_hash)
    comparison.verdict = verdict.sentences(comparison)
    comparison.cautions = cautions.sentences(comparison, evidence, audit)
    comparison.next_steps = _next_steps(comparison, by_hash) if evidence.is_fair else []
    return Findings(comparison, ranked, by_hash, evidence, audit)


class _Bench:
    """Resamples the groups once, gives each its intervals, and tests any pairs of them."""

    def __init__(self, evidence: Evidence, groups: Sequence[Group]) -> None:
        self.evidence = evidence
        distinct = {group.hashes[0]: group for group in groups}
        on_test = self.samples = self._resample(distinct, leaks=False)
        if evidence.leaks:
            self.samples = self._resample(distinct, leaks=True)
        for group in groups:
            sample = self.samples[group.hashes[0]]
            group.low, group.high = _bounded(on_test[group.hashes[0]], group.scale)
            group.collapsed = evidence.collapsed(group, sample)
            if evidence.leaks:
                group.unseen_scores, group.unseen = sample.scores.tolist(), Estimate(sample).value
                group.unseen_low, group.unseen_high = _bounded(sample, group.scale)

    def pairs(self, matches: Sequence[tuple[Group, Group]]) -> list[Pair]:
        """One family of tests, for Holm's correction."""
        estimates = [Estimate(*(self.samples[g.hashes[0]] for g in match)) for match in matches]
        p_values = [estimate.p if self.evidence.is_fair else None for estimate in estimates]
        tests = zip(matches, estimates, p_values, holm(p_values), strict=True)
        return [self._pair(*match, estimate, p, level) for match, estimate, p, level in tests]

    def _pair(self, a: Group, b: Group, gap: Estimate, p: float | None, level: float) -> Pair:
        outcome: Verdict = "cannot tell"
        seeds = rows = None
        if p is not None and p <= level:
            outcome = "better" if a.scale.sign * gap.value > 0 else "worse"
        elif p is not None and (remedy := gap.remedy(level)):
            seeds, factor = remedy
            rows = math.ceil(factor * len(self.evidence.judged)) if factor else None
        sides = a.model, b.model, a.name, b.name
        return Pair(*sides, gap.value, *gap.interval(), p, outcome, seeds, rows, a.metric)

    def _resample(self, groups: Mapping[str, Group], leaks: bool) -> dict[str, Sample]:
        rows = self.evidence.unseen if leaks else self.evidence.every
        samples = self.evidence.samples(list(groups.values()), rows) if groups else []
        return dict(zip(groups, samples, strict=True))


def _bounded(sample: Sample, scale: Scale) -> tuple[float, float]:
    low, high = Estimate(sample).interval()
    return max(low, scale.least), min(high, scale.most)


def _matches(groups: Sequence[Group], reference: Group | None) -> list[tuple[Group, Group]]:
    """`groups` come best on dev first. Among many, the tests are kept for those that matter."""
    if len(groups) > _MOST_FOR_ALL_PAIRS:
        finalists = {group.name for group in [*contenders(groups), reference] if group}
        groups = [group for group in groups if group.name in finalists]
    anchors = groups if len(groups) <= _MOST_FOR_ALL_PAIRS else [groups[0], reference]
    kept = {group.name for group in anchors if group}
    matches = [(a, b) for a, b in combinations(groups, 2) if a.name in kept or b.name in kept]
    return [(b, a) if a is reference else (a, b) for a, b in matches]


def _cheapest(groups: Sequence[Group], pairs: Sequence[Pair]) -> Cheapest | None:
    if not (left := _unbeaten(groups, pairs)):
        return None
    quickest = min(left, key=lambda group: group.train_seconds)
    best = next(group for group in left if verdict.cost_alike(group, quickest))  # the best on dev
    return _at_worst(best, groups, pairs)


def _smallest(groups: Sequence[Group], pairs: Sequence[Pair]) -> Cheapest | None:
    if not (left := [group for group in _unbeaten(groups, pairs) if group.model_mb]):
        return None
    return _at_worst(min(left, key=lambda group: group.model_mb or 0), groups, pairs)


def _unbeaten(groups: Sequence[Group], pairs: Sequence[Pair]) -> list[Group]:
    names = {group.name for group in groups}
    beaten = {p.b_name for p in pairs if p.verdict == "better" and p.a_name in names}
    beaten |= {p.a_name for p in pairs if p.verdict == "worse" and p.b_name in names}
    return [g for g in groups if g.name not in beaten and len(g.collapsed) < len(g.hashes)]


def _at_worst(best: Group, groups: Sequence[Group], pairs: Sequence[Pair]) -> Cheapest | None:
    rivals = {group.name for group in groups}
    own = [pair for pair in verdict.pairs_of(best.name, pairs) if pair.b_name in rivals]
    # Being behind in a pair that cannot be tested is not "not measurably worse".
    if not own or any(pair.p is None and pair.lead[0] < 0 for pair in own):
        return None
    worst = min(own, key=lambda pair: pair.lead[1])
    return Cheapest(best.model, best.name, max(-worst.lead[1], 0.0), worst.b_name)


def _by_size(ranked: Sequence[Group]) -> list[list[Group]]:
    """At each number of training rows, the best of each model that was trained on several."""
    models = bundled((g for g in ranked if g.train_rows), lambda group: group.model)
    varied = [g for groups in models if len({g.train_rows for g in groups}) > 1 for g in groups]
    sizes = [shown_groups(groups) for groups in bundled(varied, lambda group: group.train_rows)]
    return sorted(sizes, key=lambda groups: groups[0].train_rows)


def _sizes(by_size: Sequence[list[Group]], bench: _Bench) -> list[Size]:
    if not (by_size := [groups for groups in by_size if groups]):
        return []
    costly = max((g for groups in by_size for g in groups), key=lambda g: g.train_seconds).model
    matches = {}
    for groups in by_size:
        if len(groups) > 1 and (own := next((g for g in groups if g.model == costly), None)):
            matches[own.train_rows] = own, next(group for group in groups if group is not own)
    pairs = dict(zip(matches, bench.pairs(list(matches.values())), strict=True))
    return [
        Size(first.train_rows, [first, *rest], pairs.get(first.train_rows))
        for first, *rest in by_size
    ]


def _audit(groups: Sequence[Group], runs: Mapping[str, ScoredRun]) -> Audit | None:
    for group in sorted(groups, key=lambda group: -group.train_rows):
        with suppress(UserError):
            return runs[group.hashes[0]].files.audit()
    return None


def _add_facts(comparison: Comparison, runs: Mapping[str, ScoredRun]) -> None:
    test_digest = None
    for group in comparison.models:
        test_digest = _describe(group, runs[group.hashes[0]]) or test_digest
    for group in comparison.apart:
        own = _describe(group, runs[group.hashes[0]])
        differing = "dev" if own == test_digest else "test"
        group.reason = f"scored on other {differing if own and test_digest else 'dev or test'} rows"


def _describe(group: Group, run: ScoredRun) -> str | None:
    """Fills in what only the run's record knows, and returns the digest of its test rows."""
    with suppress(UserError):  # the store's own scores are still worth showing
        facts = run.files.facts()
        group.parameters, group.hardware = facts.parameters, facts.hardware
        group.lost_share = facts.lost_share
        group.command = _command(facts, group.seeds)
        return facts.test_digest
    return None


def _next_steps(comparison: Comparison, runs: Mapping[str, ScoredRun]) -> list[str]:
    pairs, commands = verdict.main_pairs(comparison), []
    for group in (g for g in comparison.models if g.command and None not in g.seeds):
        own = [pair for pair in pairs if group.name in (pair.a_name, pair.b_name)]
        if_alone = _ENOUGH_SEEDS if len(group.seeds) == 1 else 0
        count = max((pair.seeds_needed or if_alone for pair in own), default=0)
        if count > len(group.seeds):
            seeds = [*group.seeds, *(seed for seed in range(count) if seed not in group.seeds)]
            commands.append(_command(runs[group.hashes[0]].files.facts(), seeds[:count]))
    return commands


def _command(facts: Facts, seeds: Sequence[int | None]) -> str:
    overrides = facts.overrides + ([] if None in seeds else [f"seed={','.join(map(str, seeds))}"])
    if facts.is_from_frame:
        return f"duibi.multirun({', '.join(map(repr, overrides))}, data=frame)"
    return shlex.join(["duibi", "train", *["-m"] * (len(seeds) > 1), *overrides])
