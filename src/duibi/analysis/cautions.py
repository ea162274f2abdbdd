"""What a sceptical reader should know before trusting the verdict."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from duibi.analysis.audit import Audit
from duibi.analysis.audit_text import label_leakage
from duibi.analysis.comparison import Comparison, Group
from duibi.analysis.evidence import Evidence
from duibi.analysis.groups import contenders
from duibi.analysis.verdict import main_pairs, title
from duibi.data.dataset import LEAKS
from duibi.wording import counted, listed, percent

_TINY_CLASS_ROWS, _FEW_GROUPS = 20, 50


def sentences(comparison: Comparison, evidence: Evidence, audit: Audit | None) -> list[str]:
    said = [*_leaks(evidence, audit), *_few_groups(evidence)]
    groups = {group.name: group for group in comparison.models}
    said += [text for text, is_warning in label_leakage(audit) if is_warning] if audit else []
    for pair in main_pairs(comparison) if evidence.by_class else ():
        a, b = groups[pair.a_name], groups[pair.b_name]
        rows = evidence.shared(a, b)
        ours, theirs = (evidence.scorer.reduce(evidence.totals(group, rows)) for group in (a, b))
        gaps = {name: ours[name].mean(axis=0) - theirs[name].mean(axis=0) for name in ours}
        said += _disagreement(a, b, gaps)
        if comparison.metric == "macro_f1":
            said += _tiny_classes(a, b, gaps, ours["rows"][0], list(evidence.scorer.index))
    if recalls := sorted(
        {g.retrieval_recall for g in comparison.models if g.retrieval_recall is not None}
    ):
        said.append(f"Retrieval recall is {' or '.join(map(percent, recalls))}%.")
    for group in comparison.models:
        said += _runs(group)
    said += _missing(comparison)
    for size in comparison.sizes:
        said += (
            f"With {size.train_rows:,} training rows, {title(group.model)} is no better than the "
            f"majority class in {len(group.collapsed)} of {counted(len(group.hashes), 'run')}."
            for group in size.models
            if group.collapsed
        )
    if apart := listed(dict.fromkeys(title(group.model) for group in comparison.apart)):
        said.append(f"Runs of {apart} were scored on other rows, and have no part in the verdict.")
    said += _unequal_terms(comparison.models)
    return list(dict.fromkeys(said))


def _leaks(evidence: Evidence, audit: Audit | None) -> Iterator[str]:
    rows, unseen = len(evidence.rows), len(evidence.unseen)
    if evidence.is_dev:
        yield (
            "The test rows are the dev rows, which chose the epochs and settings, so they are no "
            "fair test. For a verdict, give other rows as data.test, or leave out data.dev."
        )
    elif evidence.leaks:
        yield (
            f"{rows - unseen:,} of the {rows:,} test rows are not new to the models"
            f"{_causes(audit, rows - unseen)}, which flatters the test scores. "
            f"The verdict rests on the other {unseen:,}, shown as unseen."
        )
    elif evidence.split == "dev":
        yield (
            "The test rows have no labels, so these scores are on dev, which chose the epochs and "
            "settings and flatters them. For a verdict, give labelled rows as data.test."
        )
    elif rows and not unseen:
        yield (
            f"No test row is new to the models{_causes(audit, rows)}, "
            "so these scores say nothing of new text."
        )
    # Runs of an earlier duibi marked only the repeats among the rows that were not new.
    if audit and evidence.is_fair and not audit.seen:
        near = audit.leak_lines["test"].near.count if "test" in audit.leak_lines else 0
        if near > max(rows - unseen, rows / 100):
            yield (
                f"{counted(near, 'test row')} with a near copy in train may flatter these scores. "
                "Train again to leave such rows out."
            )


def _causes(audit: Audit | None, count: int) -> str:
    """Why test rows count as seen, with numbers where one run's audit accounts for them all."""
    if not (audit and audit.seen):
        return " (in train)"
    if sum(audit.seen.values()) != count or len(audit.seen) == 1:
        return f" ({' or '.join(LEAKS[cause] for cause in audit.seen)})"
    return f" ({', '.join(f'{n:,} {LEAKS[cause]}' for cause, n in audit.seen.items())})"


def _few_groups(evidence: Evidence) -> Iterator[str]:
    count = len(set(evidence.units(evidence.judged)))
    if count < min(_FEW_GROUPS, len(evidence.judged)):
        yield (
            f"The test rows are of only {counted(count, 'group or text', 'groups or texts')}, and "
            "it is their number that counts: further rows help only if they are of new ones."
        )


def _disagreement(a: Group, b: Group, gaps: dict[str, np.ndarray]) -> Iterator[str]:
    accuracy, macro = float(gaps["accuracy"]), float(gaps["macro_f1"])
    if accuracy * macro < 0 and min(abs(accuracy), abs(macro)) >= 0.0005:
        common, rare = (a, b) if accuracy > 0 else (b, a)
        yield (
            f"Accuracy and macro-F1 disagree: {title(common.name)} is {percent(abs(accuracy))} "
            f"points ahead in accuracy, and {title(rare.name)} {percent(abs(macro))} in macro-F1, "
            "which gives rare classes as much weight as common ones."
        )


def _tiny_classes(
    a: Group, b: Group, gaps: dict[str, np.ndarray], rows: np.ndarray, labels: list[str]
) -> Iterator[str]:
    tiny, whole = (rows > 0) & (rows < _TINY_CLASS_ROWS), float(gaps["macro_f1"])
    if not 0 < rows[tiny].sum() < rows.sum() / 4 or abs(whole) < 0.005:
        return
    if (rest := float(gaps["f1"][rows >= _TINY_CLASS_ROWS].mean())) / whole < 0.5:
        yield (
            f"Tiny classes make most of the gap between {title(a.name)} and {title(b.name)}: "
            f"without the {counted(int(tiny.sum()), 'class', 'classes')} of under "
            f"{_TINY_CLASS_ROWS} test rows ({listed(compress(labels, tiny), 10)}) it is "
            f"{percent(rest)} points, not {percent(whole)}."
        )


def _missing(comparison: Comparison) -> Iterator[str]:
    """Cautions on missing runs, but not for settings that lost while tuning and have just one."""
    parts = (comparison.folds or 1) * comparison.splits
    for group in (group for group in contenders(comparison.models) if group.missing):
        yield (
            f"{title(group.name)} has no finished run for {group.missing} of the {parts} "
            f"{comparison.repeat}s, so it is scored and compared on the others alone. "
            "If those runs failed, that flatters it."
        )


def _runs(group: Group) -> Iterator[str]:
    name = title(group.name)
    if group.collapsed:
        runs = compress(group.run_names, (run in group.collapsed for run in group.hashes))
        named = list(filter(None, runs))
        which = f" with {listed(named)}" if named else ""
        if any("," in each for each in named):
            which = f" in {len(named)} of {counted(len(group.hashes), 'run')}"
        yield f"{name}{which} is no better than always answering the majority class."
    if group.mixed_environments:
        yield f"The runs of {name} were trained with different code, libraries or precision."
    if group.reason:
        yield f"{name} has no part in the verdict. {group.reason}"


def _unequal_terms(groups: list[Group]) -> Iterator[str]:
    if len({group.train_rows for group in groups}) > 1:
        sizes = dict.fromkeys(f"{title(g.model)} {g.train_rows:,}" for g in groups)
        yield f"The training rows differ: {'; '.join(sizes)}."
    if len(machines := {group.hardware for group in groups if group.hardware}) > 1:
        yield f"Costs were measured on {counted(len(machines), 'kind')} of hardware."
    if shared := listed(dict.fromkeys(title(g.model) for g in groups if g.shared_device)):
        yield f"Runs of {shared} shared their device with others, so alone they take less time."
    slowed = (g for g in groups if not (g.time_trusted or g.shared_device))
    if names := listed(dict.fromkeys(title(group.model) for group in slowed)):
        yield (
            f"The times of {names} are not to be trusted: the machine was busy with other work, "
            "so they may be many times too long."
        )
