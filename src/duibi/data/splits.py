"""Splits at random, by group and by time, and stratified subsets.

Rows are ordered by a digest of their text, not by a random generator, so a split depends on
neither a library's version nor the order of the file.
"""

import hashlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from datetime import datetime
from itertools import accumulate

from duibi.data.example import Example
from duibi.label import each_of

SHARES = {"train": 7, "dev": 2, "test": 1}


def place_rows(
    rows: list[Example], missing: list[str], seed: int, by: str, units: list[str], barred: Set[str]
) -> list[str]:
    """Each row's split: train, or a `missing` one.

    Unless the cut is by time, the rows of a unit stay together, and `barred` units in train.
    """
    if by == "time":
        return _by_time(rows, missing)
    if by == "group":
        return _by_group(rows, missing, seed, units, barred)
    return _at_random(rows, missing, seed, units, barred)


def is_starved(places: list[str], missing: list[str]) -> bool:
    """Whether a split got under half of its share."""
    total, sizes = SHARES["train"] + sum(SHARES[split] for split in missing), Counter(places)
    return any(2 * total * sizes[split] < len(places) * SHARES[split] for split in missing)


def _at_random(
    rows: list[Example], missing: list[str], seed: int, keys: list[str], barred: Set[str]
) -> list[str]:
    labels_of: dict[str, list[str]] = defaultdict(list)
    for key, stratum in zip(keys, strata_of(rows), strict=True):
        if key not in barred:
            labels_of[key].append(stratum)
    classes: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for key in sorted(labels_of, key=lambda key: draw(seed, "split", key)):
        classes[min(labels_of[key])].append((key, len(labels_of[key])))
    split_of = _deal(classes, missing)
    return [split_of.get(key, "train") for key in keys]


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


def _by_group(
    rows: list[Example], missing: list[str], seed: int, keys: list[str], barred: Set[str]
) -> list[str]:
    """Each row's split: each group in turn goes to the one that is shortest of its classes."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for key, stratum in zip(keys, strata_of(rows), strict=True):
        if key not in barred:
            groups[key][stratum] += 1
    splits = ["train", *missing]
    shares = {split: SHARES[split] / sum(SHARES[each] for each in splits) for split in splits}
    dealt, held = Counter[str](), {split: Counter[str]() for split in splits}
    split_of = {}
    for key in sorted(groups, key=lambda key: draw(seed, "split", key)):
        dealt.update(sizes := groups[key])
        wants = {
            split: sum(n * (shares[split] * dealt[c] - held[split][c]) for c, n in sizes.items())
            for split in splits
        }
        is_new = any(not held["train"][stratum] for stratum in sizes)
        split_of[key] = "train" if is_new else max(wants, key=wants.__getitem__)
        held[split_of[key]].update(sizes)
    for split in missing:  # among a few large groups, a small split may never be shortest
        if not held[split] and len(spare := [k for k in split_of if split_of[k] == "train"]) > 1:
            split_of[min(reversed(spare), key=lambda key: groups[key].total())] = split
    return [split_of.get(key, "train") for key in keys]


def _by_time(rows: list[Example], missing: list[str]) -> list[str]:
    """Each row's split: the latest are test, and dev comes before. One time stays together."""
    sizes = Counter(example.time or datetime.min for example in rows)
    times = sorted(sizes, reverse=True)
    later = [0, *accumulate(sizes[time] for time in times)]
    total = SHARES["train"] + sum(SHARES[split] for split in missing)
    split_of, start, wanted = dict[datetime, str](), 0, 0.0
    for number, split in enumerate(missing):
        wanted += len(rows) * SHARES[split] / total
        end = bisect_left(later, wanted)
        end -= wanted - later[end - 1] < later[end] - wanted
        end = min(max(end, start + 1), len(times) - len(missing) + number)
        split_of |= dict.fromkeys(times[start : max(end, 0)], split)
        start = max(end, 0)
    return [split_of.get(example.time or datetime.min, "train") for example in rows]


def subset(
    examples: Sequence[Example], seed: int, limit: int | None, shots: int | None = None
) -> list[Example]:
    """A sample of at most `limit` rows and `shots` a class. Smaller ones lie within larger."""
    if shots is None and (limit is None or limit >= len(examples)):
        return list(examples)
    sizes = Counter(strata := strata_of(examples))
    taken: Counter[str] = Counter()
    ranked = []
    draws = (draw(seed, "subset", "\t".join(example.texts)) for example in examples)
    for drawn, index in sorted(zip(draws, range(len(examples)), strict=True)):
        label = strata[index]
        quota = sizes[label] if shots is None else min(sizes[label], shots)
        if taken[label] < quota:
            ranked.append((taken[label] / quota, drawn, index))
        taken[label] += 1
    return [examples[index] for index in sorted(index for *_, index in sorted(ranked)[:limit])]


def strata_of(examples: Sequence[Example]) -> list[str]:
    """Each row's stratum: its label, or of several the rarest, which a split may miss."""
    rows = Counter(example.label for example in examples)
    sizes: Counter[str] = Counter()
    for label, count in rows.items():
        sizes.update(dict.fromkeys(each_of(label), count))
    rarest = {label: min(each_of(label), key=sizes.__getitem__, default="") for label in rows}
    return [rarest[example.label] for example in examples]


def draw(seed: int, purpose: str, text: str) -> bytes:
    return hashlib.blake2b(f"{seed} {purpose} {text}".encode(), digest_size=8).digest()
