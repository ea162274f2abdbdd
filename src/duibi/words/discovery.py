"""Finds words without a dictionary: strings that recur, hold together, and stand anywhere."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import regex

from duibi.data.columns import Column
from duibi.errors import UserError
from duibi.text import characters, in_jieba
from duibi.words.corpus import File, Texts, check_range, output_file, read_lines

_CHINESE = regex.compile(r"\p{Han}")
_CHARACTERS_FOR_A_COUNT = 100_000  # by default, a word must come once in so many


@dataclass(frozen=True)
class Word:
    """`cohesion` is the pointwise mutual information at its weakest joint. All are in nats."""

    word: str
    count: int
    cohesion: float
    left_entropy: float
    right_entropy: float
    score: float  # the log of its count, its cohesion and the lower entropy, added


def discover(
    texts: Texts,
    *,
    column: Column | None = None,
    top: int = 1000,
    new: bool = False,
    max_length: int = 4,
    min_count: int | None = None,
    min_cohesion: float = 1.0,
    min_entropy: float = 0.5,
) -> list[Word]:
    """Finds words, the best first. With `new`, only those that jieba's dictionary lacks."""
    check_range(2, 10, max_length=max_length)
    check_range(1, 10**9, top=top, min_count=min_count)
    text = "\n".join(["", *map(characters, read_lines(texts, column)), ""])
    least = min_count or int(np.clip(len(text) // _CHARACTERS_FOR_A_COUNT, 2, 100))
    table = np.concatenate([np.zeros((0, 6)), *_candidates(text, max_length, least)])
    _, _, counts, cohesion, left, right = table.T
    freedom = np.minimum(left, right)
    scores = np.log(counts) + cohesion + freedom
    kept = np.flatnonzero((cohesion >= min_cohesion) & (freedom >= min_entropy))
    words: list[Word] = []
    for row in kept[np.argsort(-scores[kept], kind="stable")]:
        start, length, count, *measures = table[row].tolist()
        word = text[int(start) : int(start + length)]
        if not (new and in_jieba(word)):
            words.append(Word(word, int(count), *measures, float(scores[row])))  # type: ignore[call-arg]
        if len(words) == top:
            break
    return words


def write_dictionary(words: Iterable[Word], output: File, *, overwrite: bool = False) -> None:
    """Writes a jieba dictionary. It has no counts, so jieba keeps each word whole."""
    if not (lines := [f"{each.word}\n" for each in words]):
        raise UserError(f"No word was found, so {output} is not written. Lower --min-count.")
    with output_file(output, overwrite).writing() as path:
        path.write_text("".join(lines), "utf-8")


def _candidates(text: str, longest: int, least: int) -> Iterator[np.ndarray]:
    """For each length, a row for each frequent string: a place, its length, and its measures."""
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    alphabet = np.flatnonzero(tally := np.bincount(codes))
    ids = ((tally > 0).cumsum() - 1).astype(np.int32)[codes]
    is_chinese = np.array([bool(_CHINESE.match(chr(code))) for code in alphabet])
    is_edge = np.array([not chr(code).isalnum() for code in alphabet])
    # For each length, the number of the string that begins at each place, or -1, and their counts.
    numbers = {1: np.where((is_chinese & (tally[alphabet] >= least))[ids], ids, -1)}
    counts, total = {1: tally[alphabet]}, tally[alphabet][is_chinese].sum()
    for length in range(2, longest + 1):
        shorter = numbers[length - 1]
        places = np.flatnonzero((shorter[:-1] >= 0) & (shorter[1:] >= 0))
        keys = shorter[places].astype(np.int64) * len(alphabet) + ids[places + length - 1]
        _, found, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        if not (is_kept := sizes >= least).any():
            return
        places, found = places[is_kept[found]], (is_kept.cumsum() - 1)[found[is_kept[found]]]
        numbers[length], counts[length] = np.full(len(ids), -1, np.int32), sizes[is_kept]
        numbers[length][places] = found
        starts = np.zeros(len(counts[length]), np.int64)
        starts[found] = places
        by_chance = np.max(
            [
                counts[cut][numbers[cut][starts]]
                * counts[length - cut][numbers[length - cut][starts + cut]]
                for cut in range(1, length)
            ],
            axis=0,
        )
        cohesion = np.log(counts[length] / by_chance) + math.log(total)
        sides = (
            _entropy(found, ids[places + step], is_edge, counts[length]) for step in (-1, length)
        )
        yield np.column_stack(
            [starts, np.full(len(starts), length), counts[length], cohesion, *sides]
        )


def _entropy(
    strings: np.ndarray, neighbors: np.ndarray, is_edge: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """A mark, a space or a line's end surely ends a word, so each counts as a new neighbour."""
    pairs, sizes = np.unique(
        (strings * len(is_edge) + neighbors)[~is_edge[neighbors]], return_counts=True
    )
    sums = np.bincount(pairs // len(is_edge), sizes * np.log(sizes), len(counts))
    return (np.log(counts) - sums / counts).round(12) + 0.0
