"""Whether a column gives the label away."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from duibi.data.names import is_id_name

_NEARLY_ALL = 0.95
_MOST_RATINGS, _RATING = 11, re.compile(r"-?\d+(\.\d+)?\s*(星|分|stars?)?|.星|[★☆]+")


def gives_away(cells: Sequence[str], labels: Sequence[str], is_text: bool) -> bool:
    """Either its value settles the label, as a label's code does, or it spells the label out."""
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
    """Rows to get right. What always answering the commonest label gets is no achievement."""
    return len(labels) - (1 - _NEARLY_ALL) * (len(labels) - max(Counter(labels).values()))
