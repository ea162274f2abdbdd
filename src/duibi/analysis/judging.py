"""From finished runs to the comparison: intervals, verdicts, the cheapest model, data sizes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from duibi.analysis import cautions, commands, verdict
from duibi.analysis.audit import Audit
from duibi.analysis.bench import Bench, Match, matches_of
from duibi.analysis.choice import choose
from duibi.analysis.comparison import Comparison, Group, Size
from duibi.analysis.evidence import Evidence
from duibi.analysis.groups import (
    bundled,
    contenders,
    distinct_runs,
    qualified,
    ranked_groups,
    shown_groups,
)
from duibi.analysis.history import add_version, counterparts
from duibi.analysis.saved import ScoredRun
from duibi.analysis.versions import by_version, version_numbers
from duibi.errors import UserError, suggest

_MOST_EARLIER = 4  # versions whose predictions are read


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
    margin: float | None = None,
    latest: str | None = None,
) -> Findings:
    """Compares runs, which come newest first, on the data of the first or of hash `latest`."""
    aliases = {reference, qualified(reference or "", runs[0].model)}
    versions = by_version(distinct_runs(runs))
    versions.sort(key=lambda version: all(run.hash != latest for run in version))
    current, *older = versions
    by_hash = {run.hash: run for version in reversed(versions) for run in version}
    number, *numbers = version_numbers(versions, runs)
    ranked = _ranked(experiment, current, metric)
    models, by_size = shown_groups(ranked, every_group), _by_size(ranked)
    comparison = Comparison(experiment, metric, models, [], version=number, folds=current[0].folds)
    comparison.splits = len({run.scored_on for run in current})
    earlier = [counterparts(ranked_groups(each, metric), models, by_hash) for each in older]

    wanted = [*models, *(group for groups in by_size for group in groups)]
    recent = [group for groups in earlier[:_MOST_EARLIER] for group in groups]
    evidence = Evidence(
        _runs_of(wanted, by_hash), metric, current[0].split, _runs_of(recent, by_hash)
    )
    comparison.split = "test_unseen" if evidence.leaks else evidence.split
    comparison.rows, comparison.is_fair = len(evidence.judged), evidence.is_fair
    bench = _scored(wanted, evidence)
    _add_pairs(comparison, bench, aliases)
    choose(comparison, bench, margin)
    comparison.sizes = _sizes([[g for g in groups if not g.reason] for groups in by_size], bench)
    for own, groups in zip(numbers, earlier[:_MOST_EARLIER], strict=False):
        add_version(comparison, own, groups, evidence)
    _set_apart(comparison, earlier[_MOST_EARLIER:], evidence, by_hash)

    for group in comparison.every_row:
        _describe(group, by_hash)
    audit = _audit(models, by_hash)
    comparison.verdict = verdict.sentences(comparison)
    comparison.cautions = cautions.sentences(comparison, evidence, audit)
    comparison.next_steps = commands.next_steps(comparison, by_hash)
    return Findings(comparison, ranked, by_hash, evidence, audit)


def _ranked(experiment: str, runs: Sequence[ScoredRun], metric: str) -> list[Group]:
    if not (ranked := ranked_groups(runs, metric)):
        known = [name[4:] for name in runs[0].metrics if name.startswith("dev/")]
        known = [name for name in known if f"{runs[0].split}/{name}" in runs[0].metrics]
        raise UserError(f"{experiment} has no metric {metric}. {suggest(metric, sorted(known))}")
    return ranked


def _runs_of(groups: Iterable[Group], runs: Mapping[str, ScoredRun]) -> Iterable[ScoredRun]:
    return {run: runs[run] for group in groups for run in group.hashes}.values()


def _scored(groups: Sequence[Group], evidence: Evidence) -> Bench:
    for group in groups:
        group.reason = next((evidence.lost[h] for h in group.hashes if h in evidence.lost), None)
    whole = [group for group in groups if not group.reason]
    bench = Bench(evidence, whole)
    for group in whole:
        bench.score(group)
    return bench


def _add_pairs(comparison: Comparison, bench: Bench, reference_names: set[str | None]) -> None:
    tested = [group for group in comparison.models if not group.reason]
    candidates = [*contenders(tested), *tested]
    anchors = [g for g in candidates if reference_names & {g.name, g.model, verdict.title(g.name)}]
    anchor = anchors[0] if anchors else None
    comparison.reference = anchor.name if anchor else None
    comparison.pairs = bench.pairs(matches_of(tested, anchor))
    named = {group.name: group for group in tested}
    for pair in comparison.pairs:
        if pair.b_name == comparison.reference:
            named[pair.a_name].from_reference = pair


def _set_apart(
    comparison: Comparison,
    oldest: Iterable[list[Group]],
    evidence: Evidence,
    runs: Mapping[str, ScoredRun],
) -> None:
    for group in comparison.apart:
        group.reason = "scored on other test rows"
        if (column := runs[group.hashes[0]].column) != runs[comparison.models[0].hashes[0]].column:
            group.reason = f"scored on other texts, with data.text={column or 'null'}"
        if not evidence.lost.keys().isdisjoint(group.hashes):
            group.reason = "its predictions are lost"
    for group in (group for groups in oldest for group in groups):
        group.reason = "trained on a much older version of the data"
        comparison.apart.append(group)


def _by_size(ranked: Sequence[Group]) -> list[list[Group]]:
    """At each number of training rows, the best of each model that was trained on several."""
    models = bundled((g for g in ranked if g.train_rows), lambda group: group.model)
    varied = [g for groups in models if len({g.train_rows for g in groups}) > 1 for g in groups]
    sizes = [shown_groups(groups) for groups in bundled(varied, lambda group: group.train_rows)]
    return sorted(sizes, key=lambda groups: groups[0].train_rows)


def _sizes(by_size: Sequence[list[Group]], bench: Bench) -> list[Size]:
    if not (by_size := [groups for groups in by_size if groups]):
        return []
    costly = max((g for groups in by_size for g in groups), key=lambda g: g.train_seconds).model
    matches: dict[int, Match] = {}
    for groups in by_size:
        if len(groups) > 1 and (own := next((g for g in groups if g.model == costly), None)):
            match = own, next(group for group in groups if group is not own)
            matches |= {own.train_rows: match} if len(bench.evidence.shared(*match)) else {}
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


def _describe(group: Group, runs: Mapping[str, ScoredRun]) -> None:
    """Fills in what only the run's record knows."""
    with suppress(UserError):  # the store's own scores are still worth showing
        facts = runs[group.hashes[0]].files.facts()
        group.parameters, group.hardware = facts.parameters, facts.hardware
        group.lost_share = facts.lost_share
        group.command = commands.group_command(group, runs, facts)
