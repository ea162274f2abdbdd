"""Stratified splits and subsets.

Rows are ordered by a digest of their text, not by a random generator, so a split depends on
neither a library's version nor the order of the file.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from duibi.data.example import Example, repeat_key

SHARES = {"train": 7, "dev": 2, "test": 1}


def complete_splits(given: Mapping[str, list[Example]], seed: int) -> dict[str, list[Example]]:
    """Cuts the missing splits from `given["train"]`. Repeats of one text stay together."""
    missing = [split for split in ("test", "dev") if split not in given]
    if not missing:
        return dict(given)
    rows = given["train"]
    keys = [repeat_key(example.text) for example in rows]
    elsewhere = {repeat_key(e.text) for split in given if split != "train" for e in given[split]}
    labels_of: dict[str, list[str]] = defaultdict(list)
    for key, example in zip(keys, rows, strict=True):
        if key not in elsewhere:
            labels_of[key].append(example.label or "")
    classes: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for key in sorted(labels_of, key=lambda key: _draw(seed, "split", key)):
        classes[min(labels_of[key])].append((key, len(labels_of[key])))

    split_of = _deal(classes, missing)
    cut: dict[str, list[Example]] = {split: [] for split in ("train", *missing)}
    for key, example in zip(keys, rows, strict=True):
        cut[split_of.get(key, "train")].append(example)
    return {split: cut[split] if split in cut else given[split] for split in SHARES}


def _deal(classes: Mapping[str, list[tuple[str, int]]], missing: list[str]) -> dict[str, str]:
    """Gives each missing split its share of each class's groups of (key, size)."""
    total = SHARES["train"] + sum(SHARES[split] for split in missing)
    owed = dict.fromkeys(missing, 0.0)  # rounding is carried from class to class
    split_of = {}
    for label in sorted(classes):
        groups = classes[label]
        for split in missing:
            owed[split] += sum(size for _, size in groups) * SHARES[split] / total
        for key, size in groups[1:]:  # the first group keeps the class in training
            if taker := next((split for split in missing if size <= owed[split] + 0.5), None):
                split_of[key] = taker
                owed[taker] -= size
        # What one class could not give must not be taken wholesale from the next.
        owed = {split: min(rows, 1.0) for split, rows in owed.items()}
    return split_of


def subset(
    examples: Sequence[Example], seed: int, limit: int | None, shots: int | None = None
) -> list[Example]:
    """At most `limit` rows and `shots` a class. Smaller subsets lie within larger ones."""
    if shots is None and (limit is None or limit >= len(examples)):
        return list(examples)
    sizes = Counter(example.label for example in examples)
    taken: Counter[str | None] = Counter()
    ranked = []
    for draw, index in sorted((_draw(seed, "subset", e.text), i) for i, e in enumerate(examples)):
        label = examples[index].label
        quota = min(sizes[label], shots or sizes[label])
        if taken[label] < quota:
            ranked.append((taken[label] / quota, draw, index))
        taken[label] += 1
    return [examples[index] for index in sorted(index for *_, index in sorted(ranked)[:limit])]


def _draw(seed: int, purpose: str, text: str) -> bytes:
    return hashlib.blake2b(f"{seed} {purpose} {text}".encode(), digest_size=8).digest()
