"""Gathers what the template shows. The template escapes every value but the confusion pictures."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from duibi import wording
from duibi.analysis import audit_text, tables, verdict
from duibi.analysis.comparison import Group
from duibi.analysis.confusion import confusion_svg
from duibi.analysis.evidence import Evidence
from duibi.analysis.features import Feature
from duibi.analysis.groups import described
from duibi.analysis.judging import Findings
from duibi.analysis.report import charts, figures
from duibi.analysis.report.disagreements import differing_rows, disagreement
from duibi.errors import UserError
from duibi.metrics import confusion
from duibi.table import TextTable, table

_MOST_MODELS, _MOST_CLASSES, _MOST_ROWS = 8, 100, 2000


def html_report(findings: Findings, with_rows: bool = True) -> str:
    """The report as one page. Without rows it holds only labels, counts and line numbers."""
    comparison, evidence = findings.comparison, findings.evidence
    tested = [group for group in comparison.models if not group.reason]
    groups = tested[:_MOST_MODELS]
    colours = {group.model: colour for colour, group in reversed(list(enumerate(groups)))}
    answers = [evidence.predicted(group) for group in groups]
    differing = differing_rows(answers, evidence) if with_rows else []
    audit = findings.audit
    return _template().render(
        comparison=comparison,
        with_rows=with_rows,
        version=version("duibi"),
        groups=groups,
        is_abridged=len(groups) < len(tested),
        scale=_scale(groups),
        tables=tables.comparison_tables(comparison),
        cost_charts=list(figures.cost_charts(groups, comparison.metric)),
        size_chart=figures.size_chart(comparison, colours) if comparison.sizes else None,
        axis_charts=list(figures.axis_charts(findings, colours)),
        learning_charts=list(figures.learning_charts(groups, findings)),
        coverage_chart=figures.coverage_chart(groups, findings),
        classes=_classes(groups, evidence),
        confusions=[_confusion(group, evidence) for group in groups if evidence.spec.has_classes],
        disagreements=[disagreement(n, answers, evidence) for n in differing[:_MOST_ROWS]],
        shown_as=evidence.spec.shown_as,
        disagreement_count=len(differing),
        features=_features(groups, findings) if with_rows else None,
        audit_findings=audit_text.findings(audit) if audit else [],
        audit_tables=[*(audit_text.audit_tables(audit) if audit else []), _cuts(groups, findings)],
    )


def _template() -> Any:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda v: wording.printable(v) if type(v) is str else v,
    )
    environment.globals |= {"frame": charts, "basis": verdict.basis, "described": described}
    environment.globals["next_steps_heading"] = verdict.NEXT_STEPS
    environment.filters |= {
        "shorten": wording.shorten,
        "title": verdict.title,
        "metric_title": verdict.metric_title,
    }
    return environment.get_template("report.html")


def _scale(groups: Sequence[Group]) -> charts.Axis | None:
    """The axis that maps scores, as they are shown, to a share of the width in per cent."""
    scores = [
        group.scale.factor * score
        for group in groups
        for score in (*group.judged, *(group.unseen_scores or group.scores))
        if score is not None
    ]
    return charts.Axis(scores, 0, 100) if groups else None


def _classes(groups: Sequence[Group], evidence: Evidence) -> TextTable:
    scores = [evidence.scorer.reduce(evidence.totals(g, evidence.shared(g))) for g in groups]
    has_classes = scores and evidence.scorer.index
    sizes = np.max([each["rows"][0] for each in scores], axis=0) if has_classes else np.zeros(0)
    labels, rows = list(evidence.scorer.index), []
    for i in np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]:
        means = [[each[n][:, i].mean() for n in ("f1", "precision", "recall")] for each in scores]
        cells = ["{} ({}/{})".format(*map(wording.percent, three)) for three in means]
        rows.append([labels[i], f"{sizes[i]:,.0f}", *cells])
    header = [
        "label",
        f"{evidence.spec.unit}s",
        *(verdict.title(group.name) for group in groups),
    ]
    largest = f", for the {len(rows)} largest classes" if len(rows) < len(labels) else ""
    return table(
        f"F1 (precision/recall), over all of a model's runs{largest}", header, rows, "label"
    )


def _confusion(group: Group, evidence: Evidence) -> Markup:
    gold, predicted = (
        [side[i] for i in evidence.shared(group)]
        for side in (evidence.gold, evidence.predicted(group))
    )
    return Markup(confusion_svg(confusion(gold, predicted), verdict.title(group.name)))


def _features(
    groups: Sequence[Group], findings: Findings
) -> tuple[Group, list[tuple[str, list[Feature]]]] | None:
    for group in groups:
        with suppress(UserError):  # its weights may not have been kept
            if found := findings.runs[group.hashes[0]].files.features():
                return group, list(found.items())[:_MOST_CLASSES]
    return None


def _cuts(groups: Sequence[Group], findings: Findings) -> TextTable:
    rows = []
    for group in groups:
        with suppress(UserError):
            facts = findings.runs[group.hashes[0]].files.facts()
            unknown = "" if facts.unknown_share is None else f"{facts.unknown_share:.2%}"
            rows.append(
                [
                    group.name,
                    facts.max_len or "none",
                    f"{facts.truncated:,}",
                    wording.percent(facts.lost_share),
                    unknown,
                ]
            )
    header = ["model", "max_len", "training rows cut", "% of tokens cut", "[UNK] in dev"]
    return table("What each model saw", header, rows, "model")
