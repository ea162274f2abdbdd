"""Rows of token ids, and the ways of making a long one fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from duibi.layers.features import Cut, LongText
from duibi.text import Ragged

if TYPE_CHECKING:
    from duibi.layers.batch import Batch, Rounding

_SENTENCE_ENDS, _CLAUSE_ENDS = "。！？!?.…", "，,；;、：:"

type Stops = Sequence[
    Sequence[int]
]  # the ids after which a window may end, the better places first


def stops(look_up: Callable[[str], Sequence[int]], unknown: int | None) -> Stops:
    """`look_up` gives the ids of a punctuation mark."""
    ends = (
        {i for mark in marks for i in look_up(mark)[-1:]}
        for marks in (_SENTENCE_ENDS, _CLAUSE_ENDS)
    )
    return [sorted(ids - {unknown}) for ids in ends]


def by_length(lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Every row's index, in batches that hold about `tokens` when padded."""
    order, batches = np.argsort(-lengths, kind="stable"), []
    while len(order):
        size = max(1, tokens // int(lengths[order[0]]))
        batches.append(order[:size])
        order = order[size:]
    return batches


@dataclass(frozen=True)
class TokenRows:
    """A row is `opening` marks, a text, perhaps `middle` marks and a second text, `closing` marks.

    The marks, such as BERT's [CLS] and [SEP], survive a cut.
    """

    rows: Ragged
    unknown: int | None
    closing: int = 0
    opening: int = 0
    middle: int = 0
    seconds: np.ndarray | None = None  # where in each row its second text begins
    stops: Stops = ()
    offsets: np.ndarray | None = None  # (tokens, 2) in the row's last text; 0 and 0 outside it

    def in_pairs(self, opening: list[int], middle: list[int], closing: list[int]) -> Self:
        """Joins each two rows, which have no marks yet, into one with these marks."""
        (ids, starts), marks = self.rows, [*opening, *middle, *closing]
        bounds = np.stack([starts[:-1:2], starts[1::2], starts[2::2]], axis=1)
        places = bounds.repeat([len(opening), len(middle), len(closing)], axis=1)
        joined = Ragged(
            np.insert(ids, places.ravel(), np.tile(marks, len(bounds))),
            starts[::2] + len(marks) * np.arange(len(bounds) + 1),
        )
        seconds = self.lengths[::2] + len(opening) + len(middle)
        sizes = len(closing), len(opening), len(middle)
        offsets = self.offsets
        if offsets is not None:
            is_second = (np.arange(len(starts) - 1) % 2).repeat(self.lengths)[:, None]
            offsets = np.insert(offsets * is_second, places.ravel(), 0, axis=0)
        return type(self)(joined, self.unknown, *sizes, seconds, self.stops, offsets)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.rows.starts)

    @property
    def unknown_share(self) -> float:
        return float(np.mean(self.rows.ids == self.unknown))

    def batch(self, indices: np.ndarray, rounding: Rounding) -> Batch:
        from duibi.layers.batch import Batch  # loads torch

        ids, starts = self.rows
        seconds = None if self.seconds is None else self.seconds[indices]
        return Batch.pack([ids[starts[i] : starts[i + 1]] for i in indices], rounding, seconds)

    def in_batches(self, tokens: int) -> list[np.ndarray]:
        return by_length(self.lengths, tokens)

    def located(self, row: int) -> tuple[int, np.ndarray]:
        """Where in the row its last text begins, and the offsets of that text's tokens."""
        assert self.offsets is not None
        first = self.opening if self.seconds is None else int(self.seconds[row])
        start, end = self.rows.starts[row : row + 2]
        return first, self.offsets[start + first : end - self.closing]

    def windows(self, max_len: int | None, overlap: int) -> Cut:
        """Slides over each row's last text. A first text gets up to half of every window."""
        assert self.offsets is not None
        (ids, starts), lengths = self.rows, self.lengths
        if max_len is None or lengths.max() <= max_len:
            return Cut(self, np.arange(len(lengths)))
        room = max_len - self.opening - self.middle - self.closing
        rows, owners, seconds, lost = [], [], [], []
        for owner, row in enumerate(np.split(np.arange(len(ids)), starts[1:-1])):
            before, body, after = np.split(row, [self.located(owner)[0], len(row) - self.closing])
            first = np.arange(self.opening, len(before) - self.middle)
            lost.append(max(len(first) - max(room // 2, room - len(body)), 0))
            before = np.delete(before, first[len(first) - lost[-1] :])
            size = max_len - len(before) - len(after)
            step = size - min(overlap, size // 2)
            for start in range(0, max(len(body) - size, 0) + step, step):
                rows.append(np.concatenate([before, body[start : start + size], after]))
                owners.append(owner)
                seconds.append(len(before))
        taken = np.concatenate(rows)
        features = replace(
            self,
            rows=Ragged(ids[taken], np.cumsum([0, *map(len, rows)])),
            seconds=None if self.seconds is None else np.array(seconds),
            offsets=self.offsets[taken],
        )
        return Cut(features, np.array(owners), int(np.count_nonzero(lost)), sum(lost) / len(ids))

    def cut(self, max_len: int | None, long_text: LongText = "head") -> Cut:
        (ids, starts), lengths = self.rows, self.lengths
        if max_len is None or lengths.max() <= max_len:
            return Cut(self, np.arange(len(lengths)))
        marks, seconds = self.opening + self.middle + self.closing, self.seconds
        rows, owners, new_seconds, lost = [], [], [], []
        for owner, row in enumerate(np.split(ids, starts[1:-1])):
            end = len(row) - self.closing
            second = end if seconds is None else seconds[owner]
            if len(row) <= max_len:
                windows = [(row, second)]
            else:
                texts = row[self.opening : second - self.middle], row[second:end]
                fitted, missing = _fit(*texts, max_len - marks, long_text, self.stops)
                frame = row[: self.opening], row[second - self.middle : second], row[end:]
                windows = [_framed(pair, *frame) for pair in fitted]
                lost.append(missing)
            for window, place in windows:
                rows.append(window)
                owners.append(owner)
                new_seconds.append(place)
        joined = Ragged(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))
        features = replace(
            self, rows=joined, seconds=None if seconds is None else np.array(new_seconds)
        )
        lost_share = sum(lost) / (len(ids) - marks * len(lengths))
        return Cut(features, np.array(owners), int(np.count_nonzero(lost)), float(lost_share))


type Texts = tuple[np.ndarray, np.ndarray]  # the second is empty where there are no pairs


def _framed(
    texts: Texts, opening: np.ndarray, middle: np.ndarray, closing: np.ndarray
) -> tuple[np.ndarray, int]:
    row = np.concatenate([opening, texts[0], middle, texts[1], closing])
    return row, len(opening) + len(texts[0]) + len(middle)


def _fit(
    first: np.ndarray, second: np.ndarray, room: int, long_text: LongText, ends: Stops
) -> tuple[list[Texts], int]:
    """The rows that two texts become, and the number of their tokens that none of those holds."""
    if len(second) > len(first):
        rows, lost = _fit(second, first, room, long_text, ends)
        return [(b, a) for a, b in rows], lost
    # The shorter text gets up to half of the room, and goes into every window of the longer.
    short = _shortened(second, room // 2, long_text)
    if long_text == "windows":
        windows = _windows(first, room - len(short), ends)
        return [(window, short) for window in windows], len(second) - len(short)
    lost = len(first) + len(second) - room
    return [(_shortened(first, room - len(short), long_text), short)], lost


def _shortened(ids: np.ndarray, room: int, long_text: LongText) -> np.ndarray:
    if long_text != "head_tail" or len(ids) <= room:
        return ids[:room]
    return np.concatenate([ids[: room - room // 2], ids[len(ids) - room // 2 :]])


def _windows(ids: np.ndarray, room: int, ends: Stops) -> Iterator[np.ndarray]:
    """Whole sentences where they fit, else whole clauses, else as many tokens as fit."""
    places = [np.flatnonzero(np.isin(ids, marks)) + 1 for marks in ends]
    start = 0
    while len(ids) - start > room:
        within = (
            each[slice(*each.searchsorted([start, start + room], "right"))] for each in places
        )
        end = next((int(found[-1]) for found in within if len(found)), start + room)
        yield ids[start:end]
        start = end
    yield ids[start:]
