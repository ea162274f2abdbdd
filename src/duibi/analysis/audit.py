"""What is known of the data before any training. A stored one holds no text."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from duibi.analysis.suspects import Suspect
from duibi.data import SPECS, Annotations, Dataset, Example, TaskSpec
from duibi.data.dataset import Leak
from duibi.data.near_copies import has_markup
from duibi.data.sampling import evenly
from duibi.text import COVERED_PERCENT

_BERT_POSITIONS, _ROWS_MEASURED = 512, 20_000
_TOKEN = re.compile(r"[A-Za-z]{1,7}|[0-9]{1,4}|\S")  # about one word piece


class Lengths(BaseModel):
    min: int
    median: int
    mean: float
    p95: int
    p99: int
    max: int

    @classmethod
    def of(cls, lengths: np.ndarray) -> Self:
        least, median, p95, p99, most = np.percentile(
            lengths, [0, 50, COVERED_PERCENT, 99, 100], method="higher"
        ).tolist()
        mean = round(float(lengths.mean()), 1)
        return cls(min=least, median=median, mean=mean, p95=p95, p99=p99, max=most)


class Tokens(BaseModel):
    """The training rows as one model's tokenizer sees them. The unknown share is dev's."""

    tokenizer: str
    lengths: Lengths
    unknown_share: float | None


class Found(BaseModel):
    """The cases of one problem. `lines` has an entry for each, unless the audit was abridged."""

    count: int
    lines: list[list[int | None]]

    @classmethod
    def of(cls, cases: Sequence[Sequence[Example]]) -> Self:
        lines = [[example.line for example in case] for case in cases]
        return cls.model_construct(count=len(cases), lines=lines)


class Leaks(BaseModel):
    """A split's rows that are also in train, as a line of each. A row is of one kind only."""

    exact: Found
    reformatted: Found  # the same but for case, width, spaces or punctuation
    near: Found


class Audit(BaseModel):
    name: str
    rows: dict[str, int]
    cut: str  # how the splits came about
    skipped: dict[str, int]
    annotations: Annotations | None = None  # with "spans", labels count entities and not rows
    labels: dict[str, int]  # over all splits, commonest first
    labels_by_split: dict[str, dict[str, int]]
    missing_labels: dict[str, list[str]]
    lengths: Lengths  # of the training texts, in characters
    tokens: Tokens | None = None
    suggested_max_len: int
    repeats: dict[str, int]  # rows that repeat an earlier one of their split
    conflicts: dict[str, Found]  # a case is one text's first line under each of its labels
    leaks: dict[str, int]  # exact and reformatted
    leak_lines: dict[str, Leaks]
    shared_groups: dict[str, int]  # rows whose group is also in train
    seen: dict[Leak, int] = {}  # the test rows that test_unseen leaves out, each under one cause
    giveaways: list[str]  # columns from which the label can be read off
    group_columns: list[str] = []  # those of them that are like a shop's id
    text_columns: list[str]
    marked_up: int  # training texts with HTML or links
    values: dict[str, float] | None = None  # of the training rows, for regression
    suspects: list[Suspect] | None = None  # only where `inspect` is asked for them

    @property
    def spec(self) -> TaskSpec:
        return SPECS[self.annotations]

    def abridged(self, most: int = 100) -> Self:
        """A copy with few enough line numbers to store with every run."""

        def cut(found: Found) -> Found:
            return Found(count=found.count, lines=found.lines[:most])

        leaks = {s: Leaks(**{k: cut(f) for k, f in each}) for s, each in self.leak_lines.items()}
        conflicts = {split: cut(found) for split, found in self.conflicts.items()}
        return self.model_copy(update={"leak_lines": leaks, "conflicts": conflicts})


def audit_dataset(whole: Dataset) -> Audit:
    dataset = whole.sample()
    by_split = {
        split: Counter(label for example in dataset.splits[split] for label in example.labels)
        for split in dataset.labelled
    }
    labels = dict(sum(by_split.values(), Counter()).most_common())
    lengths = Lengths.of(np.array([sum(map(len, e.texts)) for e in dataset.train]))
    leak_lines, columns = _leaks(dataset), dataset.readings["train"].columns
    return Audit(
        name=dataset.name,
        rows=whole.rows,
        cut=dataset.cut,
        skipped={split: len(reading.skipped) for split, reading in dataset.readings.items()},
        annotations=dataset.annotations,
        labels=labels,
        labels_by_split={s: {label: c[label] for label in labels} for s, c in by_split.items()},
        missing_labels={
            s: [label for label in labels if not c[label]] for s, c in by_split.items()
        },
        lengths=lengths,
        suggested_max_len=_likely_max_len(dataset.train),
        repeats={split: len(keys) - len(set(keys)) for split, keys in dataset.keys.items()},
        conflicts={
            split: _conflicts(rows, dataset.keys[split])
            for split, rows in dataset.splits.items()
            if dataset.spec.has_one_truth
        },
        leaks={s: each.exact.count + each.reformatted.count for s, each in leak_lines.items()},
        leak_lines=leak_lines,
        shared_groups=_shared_groups(dataset),
        seen=whole.seen,
        group_columns=dataset.readings["train"].group_columns,
        giveaways=dataset.readings["train"].leaking_columns,
        text_columns=[
            str(name) for name in [*columns.of("text"), columns.text_pair] if name is not None
        ],
        marked_up=sum(map(has_markup, dataset.splits["train"])),
        values=_spread(dataset.train) if dataset.spec.layout.has_numbers else None,
    )


def _spread(rows: Sequence[Example]) -> dict[str, float]:
    values = np.array([row.value for row in rows])
    least, median, most = np.percentile(values, [0, 50, 100])
    return {"min": least, "median": median, "mean": values.mean(), "sd": values.std(), "max": most}


def _likely_max_len(rows: Sequence[Example]) -> int:
    """An estimate of the max_len that BERT needs, made without its tokenizer."""
    sample = evenly(rows, _ROWS_MEASURED)
    tokens = np.array([1 + sum(len(_TOKEN.findall(text)) + 1 for text in e.texts) for e in sample])
    return min(Lengths.of(tokens).p95, _BERT_POSITIONS)


def _conflicts(rows: Sequence[Example], keys: Sequence[str]) -> Found:
    first: dict[str, Example] = {}
    cases: dict[str, dict[object, Example]] = {}
    for key, row in zip(keys, rows, strict=True):
        if (earlier := first.setdefault(key, row)).annotation != row.annotation:
            cases.setdefault(key, {earlier.annotation: earlier}).setdefault(row.annotation, row)
    return Found.of([list(case.values()) for case in cases.values()])


def _shared_groups(dataset: Dataset) -> dict[str, int]:
    trained = {example.group for example in dataset.splits["train"]} - {None}
    return {s: sum(e.group in trained for e in dataset.splits[s]) for s in dataset.leaked}


def _leaks(dataset: Dataset) -> dict[str, Leaks]:
    train = dataset.splits["train"]
    by_key = dict(zip(reversed(dataset.keys["train"]), reversed(train), strict=True))
    held_out = {
        s: list(zip(dataset.keys[s], dataset.splits[s], strict=True)) for s in dataset.leaked
    }
    leaked = {row.texts for rows in held_out.values() for key, row in rows if key in by_key}
    by_text = {row.texts: row for row in reversed(train) if row.texts in leaked}
    near = {key: by_key[other] for key, other in dataset.near.items()}
    return {
        split: Leaks(
            exact=Found.of([(row, by_text[row.texts]) for _, row in rows if row.texts in by_text]),
            reformatted=Found.of(
                [
                    (row, by_key[key])
                    for key, row in rows
                    if key in by_key and row.texts not in by_text
                ]
            ),
            near=Found.of([(row, near[key]) for key, row in rows if key in near]),
        )
        for split, rows in held_out.items()
    }
