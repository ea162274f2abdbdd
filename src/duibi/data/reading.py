"""A table's rows as labelled Examples."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from duibi.data.columns import Column, Columns, Sheet
from duibi.data.dates import read_dates
from duibi.data.example import Example, each_of, fingerprints
from duibi.data.formats import Record, Table
from duibi.data.formats.source import Source
from duibi.data.giveaways import gives_away, groups_labels
from duibi.data.labels import LabelForm, merge_rows, plainest
from duibi.data.names import is_usual_name
from duibi.data.other_tasks import refuse_other_task
from duibi.data.sampling import evenly
from duibi.data.settings import DataSettings
from duibi.data.values import looks_like_values, read_value
from duibi.errors import UserError

_GIVEAWAY_ROWS = 5000
_TOTAL = re.compile(r"(合计|总计|汇总|平均值?|(grand )?total|sum|average)[:：]?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """The usable rows of one file, and the lines that had no text, no label or no time."""

    examples: list[Example]
    columns: Columns = field(default_factory=Columns)
    skipped: list[int] = field(default_factory=list)
    giveaways: list[str] = field(default_factory=list)
    form: LabelForm = field(default_factory=LabelForm)
    other_texts: list[Column] = field(default_factory=list)  # columns of text that were not read
    merged: int = 0  # rows that only added a label to an earlier one
    flaws: dict[str, list[int]] = field(default_factory=dict)  # the lines that have each
    group_columns: list[str] = field(default_factory=list)  # giveaways that should be data.group

    @cached_property
    def fingerprint(self) -> int:
        """Of its rows, in whatever order."""
        rows = ((e.texts, e.options, e.annotation, e.group, e.time) for e in self.examples)
        return int(fingerprints(map(repr, rows)).sum())

    @cached_property
    def labels(self) -> set[str]:
        return {label for example in self.examples for label in example.labels}


@dataclass(frozen=True)
class Roles:
    """The index of each column that is read."""

    texts: Sequence[int]
    text_pair: int | None
    label: int | None = None
    group: int | None = None
    time: int | None = None

    def text(self, cells: list[str]) -> str:
        if len(self.texts) == 1:
            return cells[self.texts[0]]
        return "\n".join(filter(None, (cells[index].strip() for index in self.texts)))

    def named(self, sheet: Sheet) -> Columns:
        texts = [sheet.name(index) for index in self.texts]
        rest = {role: getattr(self, role) for role in ("text_pair", "label", "group", "time")}
        names = {role: sheet.name(index) for role, index in rest.items() if index is not None}
        return Columns(
            texts[0] if len(texts) == 1 else texts,
            header=None,
            is_numeric=sheet.is_numeric,
            **names,
        )


@contextmanager
def blaming(origin: str) -> Iterator[None]:
    """Readers finish the sentence "<file> ..."; this puts the file in front."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{origin} {error}") from error


def read_word_list(key: str, file: object) -> list[str]:
    with blaming(f"{key}{file}"):
        (source := Source(Path(str(file)).expanduser())).check_size()
        if not (lines := [line.strip() for line in source.lines() if line.strip()]):
            raise UserError("is empty. Give a file with a word on each line.")
    return lines


def read_examples(
    table: Table, settings: DataSettings, split: str = "train", train: Reading | None = None
) -> Reading:
    """The training file's columns serve wherever this file has them too."""
    like = train or Reading([])
    sheet = Sheet(table, settings.columns, like.columns, like.labels)
    if (
        split == "train"
        and settings.label is None
        and not (settings.annotations or settings.read_as)
    ):
        refuse_other_task(sheet)
    roles = _roles(sheet, settings.columns, split, train)
    rows, skipped = _usable(sheet, roles, settings.no_label or ())
    columns = roles.named(sheet)
    if not rows:
        raise UserError(
            f"has no row with both a text (column {columns.text}) "
            f"and a label (column {columns.label})."
        )
    labels, groups, times = (
        _cells(rows, index) for index in (roles.label, roles.group, roles.time)
    )
    distinct = set() if sheet.is_numeric else set(labels) - {""}
    form = (
        like.form
        if train or sheet.is_numeric
        else LabelForm.of(distinct, settings.multi_label, settings.label_separator)
    )
    parsed = {cell: form.read(cell) for cell in distinct}
    dated = zip(times, (row.line for row in rows), strict=True)
    dates = {} if roles.time is None else read_dates(dated, settings.day_first)
    examples = [
        Example(
            roles.text(cells).strip(),
            parsed.get(label),
            line=line,
            text_pair=None if roles.text_pair is None else cells[roles.text_pair].strip(),
            group=group or None,
            time=dates.get(time),
            value=read_value(label, line, columns.label) if label and sheet.is_numeric else None,
        )
        for (line, cells), label, group, time in zip(rows, labels, groups, times, strict=True)
    ]
    if settings.multi_label is True and distinct:
        examples = merge_rows(examples)
    grouping = [] if train else _group_columns(sheet, roles, rows)
    giveaways = [] if train else list(dict.fromkeys(_giveaways(sheet, roles, rows) + grouping))
    others = (
        [] if train or settings.text is not None else sheet.prose([*roles.texts, roles.text_pair])
    )
    merged = len(rows) - len(examples)
    return Reading(examples, columns, skipped, giveaways, form, others, merged, {}, grouping)


def _roles(sheet: Sheet, wanted: Columns, split: str, train: Reading | None) -> Roles:
    like = train.columns if train else Columns()
    if sheet.width < 2 and split != "test":
        raise UserError("has one column. It needs a text and a label on each row.")
    if sheet.width < 2:  # an index that counted on the label's column would now miss
        wanted = replace(wanted, text=None)
    label = wanted.label
    if label is None and isinstance(like.label, str) and sheet.has(like.label):
        label = like.label
    given = {"label": label, "group": wanted.group, "time": None if train else wanted.time}
    may_lack = {"label": split == "test", "group": train is not None}
    known = {
        role: sheet.look_up(role, column)
        for role, column in given.items()
        if column is not None and (sheet.has(column) or not may_lack.get(role))
    }
    if split == "test" and train and not _holds_labels(sheet, known.get("label"), train):
        known.pop("label", None)
    texts, pair = sheet.find_texts(wanted, like, known.values())
    taken = [*texts, pair, *known.values()]
    if "label" not in known and split == "test" and train:
        found = [i for i in sheet.candidates("label", taken) if _holds_labels(sheet, i, train)]
        if found:
            known["label"] = found[0] if len(found) == 1 else sheet.find("label", taken)
    elif "label" not in known:
        known["label"] = sheet.find("label", taken)
    if known.get("label") in texts or (pair is not None and pair in (*texts, known.get("label"))):
        raise UserError(
            f"would use one column twice among data.text, data.text_pair and data.label. "
            f"Its text is {sheet.name(texts[0])}."
        )
    return Roles(texts, pair, **known)


def _holds_labels(sheet: Sheet, index: int | None, train: Reading) -> bool:
    """A test file may have no labels, and then no other column must be taken for them."""
    if index is None or not (cells := sheet.values(index)):
        return False
    name = str(sheet.name(index))
    if sheet.names and (name == train.columns.label or is_usual_name("label", name)):
        return True
    if sheet.is_numeric:
        return not sheet.names and looks_like_values(cells)
    known = {plainest(label) for label in train.labels}
    labels = [each_of(train.form.read(cell)) for cell in evenly(cells, 1000)]
    shared = sum(any(plainest(label) in known for label in each) for each in labels)
    return shared >= len(labels) / 2


def _usable(sheet: Sheet, roles: Roles, no_label: Sequence[str]) -> tuple[list[Record], list[int]]:
    rows, skipped, unlabelled = [], [], {"", *no_label, *(f"{value}.0" for value in no_label)}
    for record in sheet:
        cells = record.cells
        has_label = roles.label is None or cells[roles.label].strip() not in unlabelled
        has_rest = all(cells[i].strip() for i in (roles.text_pair, roles.time) if i is not None)
        # Files that were joined repeat their header.
        if has_label and has_rest and roles.text(cells).strip() and cells != sheet.names:
            rows.append(record)
        elif not record.is_blank:
            skipped.append(record.line)
    if sheet.is_numeric and rows and _TOTAL.fullmatch(roles.text(rows[-1].cells).strip()):
        skipped.append(rows.pop().line)
    return rows, skipped


def _cells(rows: Sequence[Record], index: int | None) -> list[str]:
    return [""] * len(rows) if index is None else [row.cells[index].strip() for row in rows]


def _giveaways(sheet: Sheet, roles: Roles, rows: list[Record]) -> list[str]:
    sample = evenly(rows, _GIVEAWAY_ROWS)
    is_text = {*roles.texts, roles.text_pair}.__contains__
    return [
        str(sheet.name(index))
        for index in range(sheet.width)
        if index != roles.label
        and gives_away(_cells(sample, index), _cells(sample, roles.label), is_text(index))
    ]


def _group_columns(sheet: Sheet, roles: Roles, rows: list[Record]) -> list[str]:
    found = []
    for index in sorted(
        set(range(sheet.width)) - {*roles.texts, roles.text_pair, roles.label, roles.group}
    ):
        sample = evenly(rows, _GIVEAWAY_ROWS)
        # In a sample of a large file few ids recur, so take all the rows that have those ids.
        if len(values := {row.cells[index] for row in sample}) > len(sample) / 3:
            sample = [row for row in rows if row.cells[index] in values]
        name = str(sheet.name(index))
        if groups_labels(name, _cells(sample, index), _cells(sample, roles.label)):
            found.append(name)
    return found
