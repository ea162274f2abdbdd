"""Cross-validation: dev is cut once, and the other rows take turns as test."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from duibi.data.splits import draw

type Makeup = tuple[tuple[str, int], ...]  # a unit's rows in each class


@dataclass(frozen=True)
class Folds:
    """Which fold a dataset tests on. The digests are the same for each of its folds."""

    count: int
    index: int
    scored_on: str  # dev, and the test rows of every fold
    trained_on: str  # the rows that training draws from, and the caps on them
    unlabelled: str | None = None  # the unlabelled texts, before a fold leaves out its own


def deal_folds(
    units: Sequence[str], strata: Sequence[str], count: int, seed: int, barred: Collection[str] = ()
) -> list[int | None]:
    """Each row's fold. The rows of a unit stay together, and each class is spread evenly.

    None is for a row that always trains: its unit is `barred`, or is all that its class has.
    """
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for unit, stratum in zip(units, strata, strict=True):
        rows[unit][stratum] += 1
    spread = Counter(stratum for sizes in rows.values() for stratum in sizes)
    alike: dict[Makeup, list[str]] = defaultdict(list)
    for unit, sizes in rows.items():
        if unit not in barred and any(spread[stratum] > 1 for stratum in sizes):
            alike[tuple(sorted(sizes.items()))].append(unit)

    held, totals = [Counter[str]() for _ in range(count)], [0] * count

    def place(makeup: Makeup) -> int:
        """The fold that is shortest of these classes."""
        fold = min(range(count), key=lambda k: (sum(n * held[k][c] for c, n in makeup), totals[k]))
        held[fold].update(dict(makeup))
        totals[fold] += sum(n for _, n in makeup)
        return fold

    fold_of: dict[str, int] = {}
    for makeup in sorted(alike, key=lambda makeup: (-sum(n for _, n in makeup), makeup)):
        # Each fold takes a stretch of the drawn order, so that an edit of the file moves few rows.
        drawn = sorted(alike[makeup], key=lambda unit: draw(seed, "fold", unit))
        fold_of |= zip(drawn, sorted(place(makeup) for _ in drawn), strict=True)
    return [fold_of.get(unit) for unit in units]
