"""Label leakage: columns from which a row's label can be read off."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from duibi.data.formats import RawRow
from duibi.data.names import is_id_name
from duibi.data.roles import Roles
from duibi.data.sampling import evenly

_NEARLY_ALL, _SAMPLE_ROWS = 0.95, 5000
_MOST_RATINGS, _RATING = 11, re.compile(r"-?\d+(\.\d+)?\s*(星|分|stars?)?|.星|[★☆]+")


def find_leaking_columns(roles: Roles, records: Sequence[RawRow]) -> tuple[list[str], list[str]]:
    """The columns that give the label away, and those of them that should be `data.group`."""
    sheet, found, leaking, grouping = roles.sheet, roles.found, [], []
    texts, every = [*found["text"], *found.get("text_pair", ())], range(len(records))
    labels = [record.cells[found["label"][0]] for record in records]
    for index in (i for i in range(sheet.width) if i not in found["label"]):
        name, rows = str(sheet.name(index)), evenly(every, _SAMPLE_ROWS)
        cells = [records[row].cells[index].strip() for row in rows]
        if leaks_label(cells, [labels[row] for row in rows], index in texts):
            leaking.append(name)
        if index in texts or index in found.get("group", ()):
            continue
        # In a sample of a large file few ids recur, so take all the rows that have those ids.
        if len(values := set(cells)) > len(cells) / 3:
            rows = [row for row in every if records[row].cells[index].strip() in values]
            cells = [records[row].cells[index].strip() for row in rows]
        if groups_labels(name, cells, [labels[row] for row in rows]):
            grouping.append(name)
    return list(dict.fromkeys(leaking + grouping)), grouping


def leaks_label(cells: Sequence[str], labels: Sequence[str], is_text: bool) -> bool:
    """Whether a column's value settles the label, as a code does, or spells the label out."""
    sizes = Counter(labels)
    # A text may well recur with its label.
    if (not is_text or len(set(cells)) <= 2 * len(sizes)) and _settles(cells, labels):
        return True
    common = [label for label, _ in sizes.most_common(20)]
    spelt = (
        label in cell and not any(other in cell for other in common if other not in label)
        for cell, label in zip(cells, labels, strict=True)
    )
    return sum(spelt) > _enough(labels)


def groups_labels(name: str, cells: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether it settles the label as a shop or an author does, and not as a code or a rating."""
    values, classes = set(cells), len(set(labels))
    if is_id_name(name):
        return len(values) > classes and _settles(cells, labels)
    is_rating = len(values) <= _MOST_RATINGS and all(map(_RATING.fullmatch, values - {""}))
    return len(values) > 2 * classes and not is_rating and _settles(cells, labels)


def _settles(cells: Sequence[str], labels: Sequence[str]) -> bool:
    if len(set(cells)) > len(cells) / 3:  # a value that hardly recurs fits any labels
        return False
    by_value: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, label in zip(cells, labels, strict=True):
        by_value[cell][label] += 1
    return sum(max(counts.values()) for counts in by_value.values()) > _enough(labels)


def _enough(labels: Sequence[str]) -> float:
    """How many rows a column must get right: nearly all that the commonest label would miss."""
    return len(labels) - (1 - _NEARLY_ALL) * (len(labels) - max(Counter(labels).values()))
