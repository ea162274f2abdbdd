"""Tags on tokens: CoNLL columns in BIO, BIOES or BMES, and lines of words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, islice, pairwise
from typing import Any

from duibi.data.columns import Column
from duibi.data.formats.source import Source
from duibi.data.settings import DataSettings
from duibi.errors import UserError

WORD = "word"  # the label where tags mark boundaries alone
ILL_FORMED = "a tag sequence is ill-formed, and its entity is taken as far as it goes"

Sentence = tuple[int, dict[Column, Any]]

_TAG = re.compile(r"[Oo0]|([BIMESLUW])(?:[-_](\S.*))?|([bimes])-(\S.*)")
_PLACES = dict(zip("BIMESLUW", "BIIESESS", strict=True))
_FIELD = re.compile(r"[ \t]+")
_TAGGED_WORD = re.compile(r"\[?(.+?)/([A-Za-z]+\d?)(?:\][A-Za-z]+)?")
_LAST_ALPHABET = "\u2e7f"  # the scripts up to here put spaces between words


def tagged_sentences(
    source: Source, settings: DataSettings, split: str, flaws: dict[str, list[int]]
) -> Iterator[Sentence] | None:
    """None for a file of another kind."""
    head = [
        _FIELD.split(line.strip(" \t")) for line in islice(filter(str.strip, source.lines()), 500)
    ]
    if _mostly(
        len(row) > 1 and row[-1] != "0" and _TAG.fullmatch(row[-1]) for row in head
    ) and _mostly(len(row) < 12 for row in head):
        return _columns(source, flaws)
    if split == "test" and _mostly(len(row) == 1 == len(row[0]) for row in head):
        return ((block[0][0], {"text": "".join(c for _, c in block)}) for block in _blocks(source))
    is_tagged = _mostly(_TAGGED_WORD.fullmatch(word) for row in head for word in row)
    if is_tagged or (settings.segmented and split != "new"):
        return _words(source, is_tagged, bool(settings.segmented))
    return None


def joined(tokens: Sequence[str], has_words: bool | None = None) -> tuple[str, list[int]]:
    """The text, and where each token starts. Words of an alphabet get a space between them."""
    if has_words is None:
        has_words = any(len(token) > 1 for token in tokens)
    gaps = (has_words and max(a[-1:], b[:1]) <= _LAST_ALPHABET for a, b in pairwise(tokens))
    pieces = [token + " " * gap for token, gap in zip(tokens, [*gaps, False], strict=False)]
    return "".join(pieces), [0, *accumulate(map(len, pieces))][:-1]


def entities(
    tags: Sequence[Any], lines: Sequence[int], has_ends: bool, flaws: dict[str, list[int]]
) -> list[tuple[int, int, str]]:
    """Each one's first token, last token and label."""
    found: list[tuple[int, int, str]] = []
    is_open = False
    for number, (tag, line) in enumerate(zip([*tags, "O"], [*lines, *lines[-1:]], strict=False)):
        place, label = _parse(tag, line)
        goes_on = is_open and place in "IE" and label == found[-1][2]
        if (
            not goes_on
            and (place in "IE" or (is_open and has_ends))
            and line not in flaws[ILL_FORMED][-1:]
        ):
            flaws[ILL_FORMED].append(line)
        if goes_on:
            found[-1] = found[-1][0], number, label
        elif place != "O":
            found.append((number, number, label))
        is_open = place in "BI"
    return found


def marks_ends(tags: Iterable[Any]) -> bool:
    """Whether a file's scheme closes each entity, as BIOES and BMES do."""
    return any(str(tag)[:1] in ("E", "L", "e") for tag in tags)


def _parse(tag: Any, line: int) -> tuple[str, str]:
    if not (parts := _TAG.fullmatch(str(tag))):
        raise UserError(
            f"has the tag {str(tag)[:40]!r} on line {line}, which cannot be read. "
            "Write O, or one of B, I, M, E and S with the type, as in B-LOC."
        )
    return _PLACES.get((parts[1] or parts[3] or "O").upper(), "O"), parts[2] or parts[4] or WORD


def _blocks(source: Source) -> Iterator[list[tuple[int, str]]]:
    def is_token(numbered: tuple[int, str]) -> bool:
        line = numbered[1]
        is_comment = line.startswith("# ") and not _TAG.fullmatch(line.split()[-1])
        return bool(line.strip(" \t")) and not (is_comment or line.startswith("-DOCSTART-"))

    return (list(lines) for kept, lines in groupby(enumerate(source.lines(), 1), is_token) if kept)


def _columns(source: Source, flaws: dict[str, list[int]]) -> Iterator[Sentence]:
    """The token is the first column, and the tag the last."""
    rows = (_FIELD.split(line.rstrip(" \t")) for block in _blocks(source) for _, line in block)
    sample = list(islice(rows, 20_000))
    has_ends = marks_ends(row[-1] for row in sample)
    has_words = sum(len(row[0]) > 1 for row in sample) > len(sample) / 100
    for block in _blocks(source):
        lines, cells = (
            [n for n, _ in block],
            [_FIELD.split(line.rstrip(" \t")) for _, line in block],
        )
        for line, row in zip(lines, cells, strict=True):
            if len(row) == 1 and row != ["O"]:
                raise UserError(f"has no tag on line {line}. Write a token, a space and its tag.")
        tokens = [row[0] if len(row) > 1 and row[0] else " " for row in cells]
        found = entities([row[-1] for row in cells], lines, has_ends, flaws)
        yield lines[0], _sentence(tokens, found, has_words)


def _words(source: Source, is_tagged: bool, is_untyped: bool) -> Iterator[Sentence]:
    for number, line in enumerate(source.lines(), 1):
        words, labels = line.split(), [WORD] * len(line.split())
        for place, word in enumerate(words if is_tagged else ()):
            if not (parts := _TAGGED_WORD.fullmatch(word)):
                raise UserError(f"has no tag on {word[:40]!r} on line {number}. Write word/tag.")
            words[place], labels[place] = parts[1], WORD if is_untyped else parts[2]
        found = [(place, place, label) for place, label in enumerate(labels) if label not in "oO"]
        if words:
            yield number, _sentence(words, found, has_words=not is_untyped and line.isascii())


def _sentence(
    tokens: Sequence[str], found: Iterable[tuple[int, int, str]], has_words: bool
) -> dict[Column, Any]:
    text, starts = joined(tokens, has_words)
    spans = [
        [starts[first], starts[last] + len(tokens[last]), label] for first, last, label in found
    ]
    return {"text": text, "spans": spans}


def _mostly(answers: Iterable[object]) -> bool:
    given = list(map(bool, answers))
    return sum(given) > 0.6 * len(given)
