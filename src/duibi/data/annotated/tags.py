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

type Sentence = tuple[int, dict[Column, Any]]

_TAG = re.compile(r"[Oo0]|([BIMESLUW])(?:[-_](\S.*))?|([bimes])-(\S.*)")
_PLACES = dict(zip("BIMESLUW", "BIIESESS", strict=True))
_FIELD = re.compile(r"[ \t]+")
_TAGGED_WORD = re.compile(r"\[?(.+?)/([A-Za-z]+\d?|[BIMES][-_]\w+)(?:\][A-Za-z]+)?")
_PLACED = re.compile(r".\d\d?")  # Weibo NER adds each character's place in its word
_LETTERS = re.compile("[A-Za-z]{2}")
_MOST = 0.6
_LAST_ALPHABET = "\u2e7f"  # the scripts up to here put spaces between words


def tagged_sentences(
    source: Source, settings: DataSettings, split: str, flaws: dict[str, list[int]]
) -> Iterator[Sentence] | None:
    """None for a file of another kind."""
    lines = list(islice(filter(str.strip, source.lines()), 500))
    head = [_fields(line) for line in lines]
    if _has_columns(lines):
        return _columns(source, flaws)
    if split == "new":
        return None
    if split == "test" and _mostly(len(row) == 1 == len(row[0]) for row in head):
        return ((block[0][0], {"text": "".join(c for _, c in block)}) for block in _blocks(source))
    words = [_TAGGED_WORD.fullmatch(word) for line in lines for word in line.split()]
    if _mostly(words):
        tags = {word[2] for word in words if word}
        are_places = any(tag[0] == "B" for tag in tags) and all(map(_TAG.fullmatch, tags))
        return _tagged_words(
            source, marks_ends(tags) if are_places else None, bool(settings.segmented), flaws
        )
    if settings.segmented and (split != "test" or len(words) > 2 * len(lines)):
        numbered = ((n, line.split()) for n, line in enumerate(source.lines(), 1) if line.strip())
        return ((n, _sentence(row, [(i, i, WORD) for i in range(len(row))])) for n, row in numbered)
    return None


def joined(tokens: Sequence[str]) -> tuple[str, list[int]]:
    """The text, and where each token starts. Words of an alphabet get a space between them."""
    has_words = any(map(_LETTERS.search, tokens))
    gaps = (has_words and max(a[-1:], b[:1]) <= _LAST_ALPHABET for a, b in pairwise(tokens))
    pieces = [token + " " * gap for token, gap in zip(tokens, [*gaps, False], strict=False)]
    return "".join(pieces), [0, *accumulate(map(len, pieces))][:-1]


def spanned(
    tokens: Sequence[str], found: Iterable[tuple[int, int, str]]
) -> tuple[str, list[list[Any]]]:
    """The text, and each entity's start, end and label."""
    text, starts = joined(tokens)
    return text, [[starts[a], starts[b] + len(tokens[b]), label] for a, b, label in found]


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
        return bool(line.strip()) and not (is_comment or line.startswith("-DOCSTART-"))

    return (list(lines) for kept, lines in groupby(enumerate(source.lines(), 1), is_token) if kept)


def _fields(line: str) -> list[str]:
    return _FIELD.split(line.rstrip(" \t"))


def _has_columns(lines: Sequence[str]) -> bool:
    """Not a table with a sentence's tags in one cell, nor texts that end in a capital."""
    rows = list(map(_fields, lines))
    tags = [row[-1] for row in rows if 1 < len(row) < 12 and _TAG.fullmatch(row[-1])]
    cells = (line.rstrip().rpartition("\t") for line in lines)
    is_table = _mostly(tab and " " in last for _, tab, last in cells)
    is_sure = any(tag == "O" or len(tag) > 1 for tag in tags) or {"B", "E"} <= set(tags)
    return len(tags) > _MOST * len(rows) and is_sure and not is_table


def _columns(source: Source, flaws: dict[str, list[int]]) -> Iterator[Sentence]:
    """The token is the first column, after any number, and the tag is the last."""
    rows = (_fields(line) for block in _blocks(source) for _, line in block)
    sample = list(islice(rows, 20_000))
    has_ends = marks_ends(row[-1] for row in sample)
    first = int(all(len(row) > 2 and row[0].isdigit() for row in sample))
    has_places = all(_PLACED.fullmatch(row[0]) for row in sample)
    for block in _blocks(source):
        lines, cells = [n for n, _ in block], [_fields(line)[first:] for _, line in block]
        for line, row in zip(lines, cells, strict=True):
            if len(row) < 2 and row != ["O"]:
                raise UserError(f"has no tag on line {line}. Write a token, a space and its tag.")
        tokens = [
            row[0][: 1 if has_places else None] if row[1:] and row[0] else " " for row in cells
        ]
        yield (
            lines[0],
            _sentence(tokens, entities([row[-1] for row in cells], lines, has_ends, flaws)),
        )


def _tagged_words(
    source: Source, has_ends: bool | None, is_untyped: bool, flaws: dict[str, list[int]]
) -> Iterator[Sentence]:
    """With `has_ends` the tags are places in an entity; otherwise each word is one."""
    for number, line in enumerate(source.lines(), 1):
        words, tags = [], []
        for word in line.split():
            if not (parts := _TAGGED_WORD.fullmatch(word)):
                raise UserError(f"has no tag on {word[:40]!r} on line {number}. Write word/tag.")
            words.append(parts[1])
            tags.append(parts[2])
        if has_ends is not None:
            found = entities(tags, [number] * len(tags), has_ends, flaws)
        else:
            labels = [WORD] * len(tags) if is_untyped else tags
            found = [(n, n, label) for n, label in enumerate(labels) if label not in ("o", "O")]
        if words:
            yield number, _sentence(words, found)


def _sentence(tokens: Sequence[str], found: Iterable[tuple[int, int, str]]) -> dict[Column, Any]:
    text, spans = spanned(tokens, found)
    return {"text": text, "spans": spans}


def _mostly(answers: Iterable[object]) -> bool:
    given = list(map(bool, answers))
    return sum(given) > _MOST * len(given)
