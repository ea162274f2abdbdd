"""The audit in sentences and tables, for the terminal, the start of a training and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from duibi.analysis.audit import Audit, Found
from duibi.analysis.suspects import Suspect
from duibi.data import label_text
from duibi.data.dataset import LEAKS, Leak
from duibi.table import TextTable, table
from duibi.text import COVERED_PERCENT
from duibi.wording import counted, listed, shorten

_SKEWED = 10  # times as many rows in the largest class as in the smallest
_NULL_WORDS = ("null", "nan", "n/a", "-")
_MOST_LABELS, _MOST_CASES = 50, 5


class Finding(NamedTuple):
    text: str
    is_warning: bool = False


def findings(audit: Audit) -> list[Finding]:
    return [
        *_classes(audit),
        *_lengths(audit),
        *_repeats(audit),
        *_leaks(audit),
        *label_leakage(audit),
    ]


def label_leakage(audit: Audit) -> Iterator[Finding]:
    """The columns that give the label away. One that is read, or groups the rows, is a warning."""
    for name in audit.giveaways:
        if name in audit.group_columns:
            yield Finding(
                f"The column {name} settles the label, so a model can score well by telling its "
                f"values apart, and fail on new ones. To test on new ones, give data.group={name}.",
                is_warning=True,
            )
            continue
        is_read = name in audit.text_columns
        effect = (
            "It is read as text, so the scores say nothing of new text."
            if is_read
            else "It is not read; keep it out of data.text."
        )
        yield Finding(f"The column {name} gives the label away. {effect}", is_warning=is_read)


def seen_rows(seen: Mapping[Leak, int], rows: int) -> str:
    """Which of the test rows count as seen, and what that means for the scores."""
    causes = ", ".join(f"{count:,} {LEAKS[cause]}" for cause, count in seen.items())
    if not (others := rows - sum(seen.values())):
        return f"No test row is new ({causes}), so the test scores say nothing of new text."
    verb = "is" if rows - others == 1 else "are"
    return (
        f"{rows - others:,} of the {rows:,} test rows {verb} not new ({causes}), which flatters "
        f"the test scores. Go by test_unseen, which scores the other {others:,}."
    )


def audit_tables(audit: Audit) -> list[TextTable]:
    total, splits = sum(audit.labels.values()), audit.labels_by_split
    labels = [
        [label, *(f"{counts[label]:,}" for counts in splits.values()), f"{count / total:.1%}"]
        for label, count in list(audit.labels.items())[:_MOST_LABELS]
    ]
    title = "Classes" if len(labels) == len(audit.labels) else f"The {len(labels)} largest classes"
    units = {"characters": audit.lengths} | (
        {"tokens": audit.tokens.lengths} if audit.tokens else {}
    )
    lengths = [[unit, *(f"{value:,}" for _, value in each)] for unit, each in units.items()]
    leaks = [
        [split, kind, f"{found.count:,}", _cases(found, " ~ " if kind == "near" else " = ")]
        for split, kinds in audit.leak_lines.items()
        for kind, found in kinds
        if found.count
    ]
    where, values = "its line, and that in train", audit.values or {}
    tables = [
        table(
            f"{title}; the splits are {audit.cut}", ["label", *splits, "of all"], labels, "label"
        ),
        table("Lengths of the training texts", ["unit", *dict(audit.lengths)], lengths, "unit"),
        table(
            "The training values",
            list(values),
            [[f"{x:.6g}" for x in values.values()]] if values else [],
        ),
        table("Leaks", ["split", "kind", "rows", where], leaks, "split", "kind", where),
        _suspects(audit.suspects or ()),
    ]
    return [each for each in tables if each.rows]


def _suspects(suspects: Sequence[Suspect]) -> TextTable:
    rows = [
        [
            each.line,
            *(
                f"{x:.4g}" if isinstance(x, float) else label_text(x)
                for x in (each.label, each.predicted)
            ),
            f"{each.doubt:.3f}",
            shorten(" | ".join(filter(None, [each.text, each.text_pair])), 60),
        ]
        for each in suspects
    ]
    header = ["line", "label", "predicted", "doubt", "text"]
    return table("The most suspect labels", header, rows, "label", "predicted", "text")


def _classes(audit: Audit) -> Iterator[Finding]:
    train = {label: count for label, count in audit.labels_by_split["train"].items() if count}
    if not train:
        return
    most, fewest = max(train, key=train.__getitem__), min(reversed(train), key=train.__getitem__)
    unit, has_classes = audit.spec.unit, audit.spec.has_classes
    total = audit.rows["train"] if has_classes else sum(train.values())
    yield Finding(
        f"The largest class, {most!r}, has {train[most] / total:.0%} of the training "
        f"{unit}s; the smallest, {fewest!r}, has {counted(train[fewest], unit)}.",
        is_warning=train[most] >= _SKEWED * train[fewest] and has_classes,
    )
    if blanks := [label for label in train if label.lower() in _NULL_WORDS]:
        hint = f"If it means that a row has none, give \"data.no_label=['{blanks[0]}']\"."
        yield Finding(f"{blanks[0]!r} is trained as a label. {hint}", is_warning=True)
    unknown = audit.missing_labels["train"]
    for split in list(audit.labels_by_split)[1:]:
        if strange := [label for label in unknown if audit.labels_by_split[split][label]]:
            named = listed(map(repr, strange), 10)
            yield Finding(f"Labels in {split} that training lacks, scored as wrong: {named}.", True)
        if absent := [label for label in audit.missing_labels[split] if label in train]:
            named = listed(map(repr, absent), 10)
            yield Finding(f"Labels that {split} lacks, so it cannot score them: {named}.", True)


def _lengths(audit: Audit) -> Iterator[Finding]:
    lengths = audit.lengths
    yield Finding(
        f"Half of the training texts have up to {counted(lengths.median, 'character')}, and "
        f"{COVERED_PERCENT}% up to {lengths.p95:,}; the longest has {lengths.max:,}. "
        f"Suggested{'' if audit.tokens else ' for BERT'}: max_len={audit.suggested_max_len}."
    )
    if audit.marked_up > audit.rows["train"] / 100:
        yield Finding(
            f"{audit.marked_up:,} training texts hold HTML or links, which clean=web drops."
        )
    if audit.tokens and (share := audit.tokens.unknown_share) is not None:
        text = f"{share:.2%} of the dev tokens are [UNK] to {audit.tokens.tokenizer}."
        yield Finding(text, is_warning=share > 0.05)


def _repeats(audit: Audit) -> Iterator[Finding]:
    if repeats := [f"{count:,} in {split}" for split, count in audit.repeats.items() if count]:
        yield Finding(f"Rows that repeat an earlier text: {', '.join(repeats)}.")
    for split, found in audit.conflicts.items():
        if found.count:
            stand = counted(found.count, f"{split} text stands", f"{split} texts stand")
            many = split == "train" and found.count > audit.rows[split] / 20
            hint = ""
            if many and audit.spec.has_classes:
                hint = " If a text may have several, give data.multi_label=true."
            lines = _cases(found, " and ", "; ")
            yield Finding(f"{stand} under two labels (lines {lines}).{hint}", is_warning=True)


def _leaks(audit: Audit) -> Iterator[Finding]:
    for split, leaks in audit.leak_lines.items():
        if shared := audit.shared_groups.get(split):
            yield Finding(f"{shared:,} {split} rows are of a group that is also in train.", True)
        if count := audit.leaks[split]:
            lines = sorted(line or 0 for line, _ in [*leaks.exact.lines, *leaks.reformatted.lines])
            yield Finding(
                f"{count:,} of the {audit.rows[split]:,} {split} texts are also in train "
                f"({'lines' if count > 1 else 'line'} {listed(lines)}), "
                f"{leaks.exact.count:,} of them unchanged.",
                is_warning=True,
            )
        if near := leaks.near.count:
            are = counted(near, f"{split} text is", f"{split} texts are")
            yield Finding(
                f"{are} nearly the same as one in train ({'lines' if near > 1 else 'line'} "
                f"{_cases(leaks.near, ' like ')}).",
                is_warning=near > audit.rows[split] / 20,
            )
    if audit.seen and "test" in audit.labels_by_split:
        yield Finding(seen_rows(audit.seen, audit.rows["test"]), is_warning=True)


def _cases(found: Found, within: str, between: str = ", ") -> str:
    cases = [within.join(map(str, case)) for case in found.lines[:_MOST_CASES]]
    return between.join([*cases, "…"] if found.count > len(cases) else cases)
