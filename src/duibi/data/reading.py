"""A table's rows as labelled Examples."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from duibi.data.annotated.questions import outputs_of
from duibi.data.columns import Column, Columns
from duibi.data.dates import read_dates
from duibi.data.example import Example, fingerprints
from duibi.data.formats import RawRow
from duibi.data.formats.exports import ANNOTATION
from duibi.data.inputs import Rows
from duibi.data.label_leakage import find_leaking_columns
from duibi.data.labels import LabelForm, marked, merge_rows, plainest, visible
from duibi.data.other_tasks import refuse_other_task
from duibi.data.settings import DataSettings
from duibi.data.sheet import Sheet
from duibi.errors import UserError

_TOTAL = re.compile(r"(合计|总计|汇总|平均值?|(grand )?total|sum|average)[:：]?", re.IGNORECASE)
_NO_LABEL = re.compile(r"-1|\{\}|.*FAKE_ANSWER.*")  # as in competitions' test files
_NO_DOCUMENT = "data.documents lacks the question's docid, so it is skipped"
_READ_BY_NAME = {"answer_start", "is_impossible", "tokens", "words"}
_FEWEST_ALIKE, _BY_CHANCE = 5, 0.001


@dataclass(frozen=True)
class Reading:
    """The usable rows of one file, and the lines that had no text, no label or no time."""

    examples: list[Example]
    columns: Columns = field(default_factory=Columns)
    skipped: list[int] = field(default_factory=list)
    form: LabelForm = field(default_factory=LabelForm)
    merged: int = 0  # rows that only added a label to an earlier one
    unread: list[Column] = field(default_factory=list)
    flaws: dict[str, list[int]] = field(default_factory=dict)  # the lines that have each
    shares: dict[str, float] = field(default_factory=dict)  # of the commonest label cells
    leaking_columns: list[str] = field(default_factory=list)  # which give the label away
    group_columns: list[str] = field(default_factory=list)  # those that should be data.group

    @cached_property
    def fingerprint(self) -> int:
        """A checksum of its rows, which their order does not change."""
        rows = ((e.texts, e.options, e.annotation, e.group, e.time) for e in self.examples)
        return int(fingerprints(map(repr, rows)).sum())

    @cached_property
    def labels(self) -> set[str]:
        return {label for example in self.examples for label in example.labels}


def read_examples(
    sheet: Sheet, settings: DataSettings, train: Reading | None, documents: Mapping[str, str]
) -> Reading:
    split, spec = sheet.expected.split, settings.spec
    if split == "train" and spec.has_classes and settings.label is None and not settings.read_as:
        refuse_other_task(sheet)
    rows = Rows(sheet, documents)
    # Files that were joined repeat their header.
    records = [record for record in sheet if not record.is_blank and record.cells != sheet.names]
    rows.offsets = settings.offsets
    if "label" in rows.found:
        rows.form = _clean_labels(rows, records, settings, train)
    counts = Counter(filter(None, (rows.cell(record, "label") for record in records)))
    is_single = rows.is_plain or len(rows.found.get("label", ())) < 2
    if split == "test" and is_single and _are_placeholders(rows, counts, train):
        rows.found.pop("label", None)
    kept = _usable(rows, records)
    if "time" in rows.found:
        rows.dates = read_dates(((rows.cell(r, "time"), r.line) for r in kept), settings.day_first)
    examples = spec.read(rows, kept) if "label" in rows.found else []
    if split == "test" and not rows.is_plain and not any(e.annotation for e in examples):
        rows.found.pop("label", None)
    if "label" not in rows.found:
        examples = list(map(rows.example, kept))
    elif settings.multi_label is True and spec.has_classes:
        examples = merge_rows(examples)
    used = set(map(id, kept))
    return Reading(
        examples,
        rows.columns,
        [record.line for record in sheet if id(record) not in used and not record.is_blank],
        rows.form,
        len(kept) - len(examples),
        [sheet.name(i) for i in rows.unread if sheet.own_names[i] not in _READ_BY_NAME],
        {flaw: lines for flaw, lines in rows.flaws.items() if lines},
        {plainest(cell): count / counts.total() for cell, count in counts.most_common(100)},
        *(find_leaking_columns(rows, kept) if rows.is_plain and split == "train" else ()),
    )


def _clean_labels(
    rows: Rows, records: list[RawRow], settings: DataSettings, train: Reading | None
) -> LabelForm:
    """Leaves each row's labels in one cell, which is blank if nobody has labelled the row."""
    first, *more = places = rows.found["label"]
    if more and not (rows.layout.has_classes or rows.layout.has_tags):
        raise UserError("cannot have a list as data.label for this task. Give one column.")
    if not rows.is_plain:
        return LabelForm()
    names = {index: str(rows.sheet.name(index)) for index in places}
    blank = {each for value in settings.no_label or () for each in (value, f"{value}.0")}
    cells = [marked(record, names) if more else record.cells[first] for record in records]
    clean = {cell: own for cell in set(cells) if (own := visible(cell)) and own not in blank}
    multi = rows.layout.has_classes and ((bool(more) and "[]" in clean) or settings.multi_label)
    form = LabelForm.of(set(clean.values()), multi, settings.label_separator)
    if train:
        form = replace(train.form, has_lists=form.has_lists or train.form.has_lists)
    clean = {cell: own for cell, own in clean.items() if form.read(own) != ""}
    for record, cell in zip(records, cells, strict=True):
        record.cells[first] = clean.get(cell, "")
    if multi == "auto" and form.is_multi and form.has_lists and not train:
        _check_empty_lists(Counter(record.cells[first] for record in records), form)
    return form


def _check_empty_lists(cells: Counter[str], form: LabelForm) -> None:
    """Raises where empty lists of labels may mean "not labelled yet" as well as "none applies"."""
    sizes = Counter[int]()
    for cell in filter(None, cells):
        sizes[min(len(form.read(cell)), 2)] += cells[cell]
    if 10 * sizes[2] < sizes[0] and 20 * sizes[2] < sizes[1]:
        raise UserError(
            f"has {sizes[0]:,} rows with an empty list of labels, and {sizes[2]:,} with several. "
            "If the empty ones are not labelled yet, give \"data.no_label=['[]']\"; "
            "if no label applies to them, data.multi_label=true."
        )


def _are_placeholders(rows: Rows, counts: Counter[str], train: Reading | None) -> bool:
    """Whether a test file has one label throughout, which real rows would hardly have."""
    shares = train.shares if train else {}
    if all(_NO_LABEL.fullmatch(cell) and cell not in shares for cell in counts):
        return True
    [(label, count)] = counts.most_common(1)
    is_unlikely = count >= _FEWEST_ALIKE and shares.get(plainest(label), 0) ** count < _BY_CHANCE
    if is_placeholder := len(counts) == 1 and is_unlikely and not rows.layout.has_tags:
        flaw = f"from here on every label is {label[:40]!r}, which is taken for a placeholder"
        rows.flaws[flaw].append(rows.sheet.records[0].line)
    return is_placeholder


def _usable(rows: Rows, records: list[RawRow]) -> list[RawRow]:
    has_label, needed = "label" in rows.found, rows.found.get("time", [])
    is_blank_none = rows.layout.has_offsets  # the row then has no entity or answer
    if has_label and not is_blank_none:
        needed = [*needed, rows.found["label"][0]]
    if has_label and ANNOTATION in rows.places:
        needed = [*needed, rows.places[ANNOTATION]]
    whole = (record for record in records if all(record.cells[i].strip() for i in needed))
    kept = [row for row in whole if (texts := rows.texts(row))[0].strip() and texts[1] != ""]
    if has_label and rows.layout.has_target:
        kept = [record for record in kept if outputs_of(rows, record)]
    if rows.layout.has_numbers and kept and _TOTAL.fullmatch(rows.text(kept[-1]).strip()):
        kept.pop()
    if rows.documents:
        rows.flaws[_NO_DOCUMENT] = [record.line for record in records if not rows.text(record)]
    if not kept and rows.flaws[_NO_DOCUMENT]:
        raise UserError("names no docid that data.documents has. Give each document its docid.")
    if not kept:
        raise UserError(f"has no row with all of these columns filled: {rows.columns}.")
    return kept
