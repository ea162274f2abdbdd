"""Finds, for each new text, a known one that is nearly the same, in about linear time.

Texts get MinHash signatures of their character pairs. Sorted by a few of those values, similar
texts end up side by side (an LSH forest), and the likeliest neighbour is then really compared.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz import distance, process

SIMILARITY = 0.85  # twice the characters in common, in order, over the sum of the two lengths
_HASHES, _ROUNDS = 32, 4
_LONGEST = 2000  # characters of a text that are looked at
_CHARACTERS_AT_ONCE = 2**17  # what stays in a core's cache


def nearest(new: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """For each new text, the index of a near one among `known`, or -1."""
    found = np.full(len(new), -1)
    if not (new and known):
        return found
    ours, theirs = _signatures(new), _signatures(known)
    for trees in np.arange(_HASHES).reshape(_ROUNDS, -1):  # signatures rank short texts poorly
        left = np.flatnonzero(found < 0)
        likeliest = _likeliest(ours[left], theirs, trees)
        similarity = process.cpdist(
            [new[index][:_LONGEST] for index in left.tolist()],
            [known[index][:_LONGEST] for index in likeliest.tolist()],
            scorer=distance.Indel.normalized_similarity,
            dtype=np.float64,
        )
        found[left] = np.where(similarity >= SIMILARITY, likeliest, -1)
    return found


def are_near(first: str, second: str) -> bool:
    return distance.Indel.normalized_similarity(first[:_LONGEST], second[:_LONGEST]) >= SIMILARITY


def _likeliest(ours: np.ndarray, theirs: np.ndarray, trees: np.ndarray) -> np.ndarray:
    """Of each signature's neighbours in these trees, the one that shares the most values."""
    best, agreement = np.zeros(len(ours), np.int64), np.full(len(ours), -1)
    for tree in trees:
        path = (tree + np.array([0, 1, 3, 7])) % _HASHES
        keys, wanted = (_keys(signatures, path) for signatures in (theirs, ours))
        order, turns = np.argsort(keys), np.argsort(wanted)
        places = np.empty(len(ours), np.int64)
        places[turns] = np.searchsorted(keys[order], wanted[turns])  # in order, for the cache
        for side in (places - 1, places):
            neighbours = order[side.clip(0, len(order) - 1)]
            same = (theirs[neighbours] == ours).sum(axis=1, dtype=np.int8)
            is_closer = same > agreement
            best[is_closer], agreement[is_closer] = neighbours[is_closer], same[is_closer]
    return best


def _keys(signatures: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The four values on `path` as one number that sorts by the first, then the second…"""
    return np.ascontiguousarray(signatures[:, path], ">u2").view(">u8")[:, 0].astype(np.uint64)


def _signatures(texts: Sequence[str]) -> np.ndarray:
    """(texts, _HASHES)"""
    multipliers = np.random.default_rng(0).integers(2**32, size=_HASHES, dtype=np.uint32) | 1
    parts = []
    for chunk in _chunks(texts):
        joined = "".join(chunk).encode("utf-32-le", "surrogatepass")
        codes = np.frombuffer(joined + b"\1\0\0\0", np.uint32)
        pairs = codes[:-1] * np.uint32(0x9E3779B1) + codes[1:]
        pairs = (pairs ^ (pairs >> 15)) * np.uint32(0x85EBCA6B)
        pairs ^= pairs >> 13
        starts = np.cumsum([0, *map(len, chunk[:-1])])
        least = np.stack([np.minimum.reduceat(pairs * m, starts) for m in multipliers], axis=1)
        parts.append((least ^ (least >> 16)).astype(np.uint16))
    return np.concatenate(parts)


def _chunks(texts: Sequence[str]) -> Iterator[list[str]]:
    """Each text opens with a mark, so that its first and last characters make pairs too."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(f"\1{text[:_LONGEST]}")
        if (size := size + len(chunk[-1])) > _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
