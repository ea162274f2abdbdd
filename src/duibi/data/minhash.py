"""Pairs of texts that may be alike, among millions, in about linear time.

Texts get MinHash signatures of their n-grams. Sorted by a few of those values, similar texts end
up side by side (an LSH forest). Splits rest on the result, so no random generator has a part in it.
"""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

_HASHES = 32
_FEW = 200_000  # texts, up to which a wider search is affordable
_FARTHEST = 8  # places apart in a tree
_LEAST_SHARED, _LEAST_AMONG_FEW = 13, 7  # values of two signatures; near copies share about 18
_PATH = np.array([0, 1, 3, 7])  # the values that a tree sorts by, counted from its own
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"duibi").digest(4 * _HASHES), "<u4") | 1
_FIRST_CJK = 0x2E80
_CHARACTERS_AT_ONCE = 2**17  # what stays in a core's cache


def candidates(*sides: Sequence[str]) -> np.ndarray:
    """The rows that may be alike, as (pairs, 2). Each of `sides` has one text of each row."""
    count = len(sides[0])
    signatures = np.empty((count, _HASHES), np.uint16)
    for number, texts in enumerate(sides):  # a long passage must not drown its question
        own = slice(number, None, len(sides))
        signatures[:, own] = _signatures(texts, _MULTIPLIERS[own])
    found, reach = [], min(1 + _FEW // count, _FARTHEST)
    least = _LEAST_AMONG_FEW if count <= _FEW else _LEAST_SHARED
    for tree in range(_HASHES):
        values = np.ascontiguousarray(signatures[:, (tree + _PATH) % _HASHES], ">u2")
        order = np.argsort(values.view(">u8")[:, 0].astype(np.uint64), kind="stable")
        ranked = signatures.take(order, axis=0)
        for step in range(1, reach + 1):
            shared = (ranked[step:] == ranked[:-step]).sum(axis=1, dtype=np.int8)
            first, second = (ends[shared >= least] for ends in (order[:-step], order[step:]))
            found.append(np.minimum(first, second) * count + np.maximum(first, second))
    return np.stack(np.divmod(np.unique(np.concatenate(found)), count), axis=1)


def _signatures(texts: Sequence[str], multipliers: np.ndarray) -> np.ndarray:
    """MinHash signatures, (texts, multipliers), over two Chinese characters or three letters."""
    parts = []
    for chunk in _chunks(texts):
        joined = f"{''.join(chunk)}\1\1".encode("utf-32-le", "surrogatepass")
        codes = np.frombuffer(joined, "<u4")
        grams = codes[:-2] * np.uint32(0x9E3779B1) + codes[1:-1]
        is_letter = (codes[1:-1] > 1) & (codes[1:-1] < _FIRST_CJK)
        grams = np.where(is_letter, grams * np.uint32(0x9E3779B1) + codes[2:], grams)
        grams = (grams ^ (grams >> 15)) * np.uint32(0x85EBCA6B)
        grams ^= grams >> 13
        starts = np.cumsum([0, *map(len, chunk[:-1])])
        least = np.stack([np.minimum.reduceat(grams * m, starts) for m in multipliers], axis=1)
        parts.append((least ^ (least >> 16)).astype(np.uint16))
    return np.concatenate(parts)


def _chunks(texts: Sequence[str]) -> Iterator[list[str]]:
    """Each text opens with a mark, so that its first and last characters make n-grams too."""
    chunk, size = [], 0
    for text in texts:
        chunk.append(f"\1{text}")
        if (size := size + len(chunk[-1])) > _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
