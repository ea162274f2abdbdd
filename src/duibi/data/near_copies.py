"""Which rows are nearly the same. The splitter and the audit both go by this."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from rapidfuzz import distance, process

from duibi.data.clusters import Clusters, Link
from duibi.data.example import Example, repeat_key
from duibi.data.markup import without_markup
from duibi.data.minhash import candidates

SIMILARITY = 0.85  # twice the characters in common, in order, over the sum of the two lengths
_LONGEST = 2000  # characters of a text that are looked at
_PARTICLES = "啊呀吧呢哦噢喔啦嘛哈哟呐咯哇了"  # at its end, they do not make a text another
_PAIRS_AT_ONCE = 2**18
_RELATIVES_COMPARED = 200


class _Graph(NamedTuple):
    links: list[Link]
    parts: dict[str, tuple[str, ...]]  # what was compared of each linked key


class NearCopies:
    """Finds the rows whose texts are all nearly the same as another's, whatever their order."""

    def __init__(self, rows: Iterable[Sequence[Example]], keys: Iterable[Sequence[str]]) -> None:
        """Both have an entry for each file. Nothing is compared until it is asked for."""
        self._files = list(zip(rows, keys, strict=True))

    @property
    def links(self) -> list[Link]:
        """Pairs of repeat keys, the closest first, which connect each text's near copies."""
        return self._graph.links

    def among(self, new: Iterable[str], known: Collection[str]) -> dict[str, str]:
        """For each of the `new` keys that has a near copy among the `known`, that copy's key."""
        links, parts = self._graph
        wanted, found = {key for key in new if key in parts}, dict[str, str]()
        for key, other in chain(links, map(reversed, links)):
            if key in wanted and other in known:
                found.setdefault(key, other)
        family, relatives = Clusters(links).root, defaultdict(list)
        for key in filter(known.__contains__, parts):
            relatives[family(key)].append(key)
        for key in wanted - found.keys():
            for other in relatives[family(key)][:_RELATIVES_COMPARED]:
                if all(_are_near(*texts) for texts in zip(parts[key], parts[other], strict=True)):
                    found[key] = other
                    break
        return found

    @cached_property
    def _graph(self) -> _Graph:
        rows = (each for file in self._files for each in zip(*file, strict=True))
        nodes = list(dict.fromkeys((key, _bare_key(row) or key) for row, key in rows))
        nodes.sort(key="\n".join)
        self._files.clear()  # or they would go to every worker with the result
        width = 1 + min(max(bare.count("\t") for _, bare in nodes), 2)
        sides = [[_part(bare, number) for _, bare in nodes] for number in range(width)]
        pairs = candidates(*sides)
        similarity = np.min([_similarities(texts, pairs) for texts in sides], axis=0)
        near = np.flatnonzero(similarity >= SIMILARITY)
        pairs = pairs[near[np.argsort(-similarity[near], kind="stable")]]
        return _Graph(
            [(nodes[a][0], nodes[b][0]) for a, b in pairs.tolist()],
            {nodes[n][0]: tuple(texts[n] for texts in sides) for n in np.unique(pairs).tolist()},
        )


def has_markup(row: Example) -> bool:
    return any(without_markup(text) != text for text in row.texts)


def _bare_key(row: Example) -> str | None:
    """The repeat key without HTML and links, which would make any two short texts alike."""
    if not has_markup(row):
        return None
    pair = row.text_pair and without_markup(row.text_pair)
    return repeat_key(without_markup(row.text), pair, row.options)


def _part(key: str, number: int) -> str:
    """One part of a repeat key: the text, the second text, or the options."""
    parts = key.split("\t", 2)
    text = parts[number][:_LONGEST] if number < len(parts) else ""
    return text.rstrip(_PARTICLES) or text


def _similarities(texts: list[str], pairs: np.ndarray) -> np.ndarray:
    """The similarity of each pair; 0 where the lengths are too unequal for it to be near."""
    array, lengths = np.array(texts, dtype=object), np.fromiter(map(len, texts), np.int32)[pairs]
    totals = lengths.sum(axis=1)
    found = (totals == 0).astype(float)
    possible = np.flatnonzero(
        (totals > 0) & (2 * lengths.min(axis=1) / totals.clip(1) >= SIMILARITY)
    )
    for start in range(0, len(possible), _PAIRS_AT_ONCE):
        some = possible[start : start + _PAIRS_AT_ONCE]
        first, second = array[pairs[some].T]
        # Whole numbers from the library, so that its rounding cannot move a split.
        shared = process.cpdist(first, second, scorer=distance.Indel.similarity, dtype=np.int32)
        found[some] = shared / totals[some]
    return found


def _are_near(first: str, second: str) -> bool:
    return distance.Indel.similarity(first, second) >= SIMILARITY * (len(first) + len(second))
