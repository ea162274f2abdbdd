"""Whether a column gives the label away."""

from collections import Counter, defaultdict
from collections.abc import Sequence

_NEARLY_ALL = 0.95


def gives_away(cells: Sequence[str], labels: Sequence[str], is_text: bool) -> bool:
    """Either its value settles the label, as a label's code does, or it spells the label out."""
    sizes = Counter(labels)
    # What always answering the commonest label gets right is no achievement.
    enough = len(labels) - (1 - _NEARLY_ALL) * (len(labels) - max(sizes.values()))
    # A value that hardly recurs fits any labels, and a text may well recur with its label.
    most_values = min(len(cells) / 3, 2 * len(sizes) if is_text else len(cells))
    if len(set(cells)) <= most_values:
        by_value: dict[str, Counter[str]] = defaultdict(Counter)
        for cell, label in zip(cells, labels, strict=True):
            by_value[cell][label] += 1
        if sum(max(counts.values()) for counts in by_value.values()) > enough:
            return True
    common = [label for label, _ in sizes.most_common(20)]
    spelt = (
        label in cell and not any(other in cell for other in common if other not in label)
        for cell, label in zip(cells, labels, strict=True)
    )
    return sum(spelt) > enough
