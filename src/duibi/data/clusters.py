"""Joins copies into the clusters that a cut keeps whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

type Link = tuple[str, str]

# Short texts form chains, in which each is like the next and the ends have nothing in common.
_FEW_TEXTS = 10  # a cluster of so few is never too large
_LARGEST_SHARE = 0.1  # of a class: a larger cluster could never be tested on, and is broken up
_PIECE_SHARE = 0.02  # of a class, for each of the pieces


class Clusters:
    """Disjoint sets. Each is named by its least member, so the order of joining has no effect."""

    def __init__(self, links: Iterable[Link] = ()) -> None:
        self._parents: dict[str, str] = {}
        for link in links:
            self.join(*link)

    def root(self, member: str) -> str:
        parents = self._parents
        while (parent := parents.get(member)) is not None:
            parents[member] = member = parents.get(parent, parent)
        return member

    def join(self, first: str, second: str) -> None:
        kept, other = sorted((self.root(first), self.root(second)))
        if kept != other:
            self._parents[other] = kept


def join_copies(
    units: Sequence[str], keys: Sequence[str], strata: Sequence[str], near: Iterable[Link]
) -> list[str]:
    """Each row's cluster: its unit, joined with those that hold a copy of one of its texts.

    A unit is a text or a group. `near` links repeat keys, the closest first.
    """
    links = _between_units(units, keys, near)
    linked, classes = set(chain(*links)), Counter(strata)
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    texts: dict[str, set[str]] = defaultdict(set)
    for unit, key, stratum in zip(units, keys, strata, strict=True):
        if unit in linked:
            rows[unit][stratum] += 1
            texts[unit].add(key)
    sizes = Counter({unit: len(own) for unit, own in texts.items()})

    def fits(size: int, counts: Counter[str], share: float) -> bool:
        return size <= _FEW_TEXTS or all(n <= share * classes[c] for c, n in counts.items())

    whole, family_sizes = Clusters(links), Counter[str]()
    family_rows: dict[str, Counter[str]] = defaultdict(Counter)
    for unit in linked:
        family_sizes[root := whole.root(unit)] += sizes[unit]
        family_rows[root].update(rows[unit])
    broken = {f for f in family_rows if not fits(family_sizes[f], family_rows[f], _LARGEST_SHARE)}

    pieces = Clusters()
    for link in (link for link in links if whole.root(link[0]) in broken):
        kept, other = sorted(map(pieces.root, link))
        if kept != other:
            size, counts = sizes[kept] + sizes[other], rows[kept] + rows[other]
            if fits(size, counts, _PIECE_SHARE):
                pieces.join(kept, other)
                sizes[kept], rows[kept] = size, counts
    return [pieces.root(unit) if (root := whole.root(unit)) in broken else root for unit in units]


def _between_units(units: Sequence[str], keys: Sequence[str], near: Iterable[Link]) -> list[Link]:
    """Links between units. Those between groups that share a text come first."""
    unit_of = dict(zip(keys, units, strict=True))
    shared = {each for each in zip(keys, units, strict=True) if unit_of[each[0]] != each[1]}
    holders: dict[str, list[str]] = {}
    for key, unit in shared:
        holders.setdefault(key, [unit_of[key]]).append(unit)
    links = []
    for key in sorted(holders):
        unit_of[key], *others = sorted(holders[key])
        links += [(unit_of[key], other) for other in others]
    return links + [(unit_of[a], unit_of[b]) for a, b in near if a in unit_of and b in unit_of]
