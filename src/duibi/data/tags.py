"""Tags on tokens: CoNLL columns, a table with a token on each row, and lines of words.

Each becomes a row for a sentence, with its tokens in one cell and its tags in another.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, islice, pairwise

from duibi.data.cells import MARKUP, MOST, NEARLY_ALL, mostly
from duibi.data.formats import RawRow, Table
from duibi.data.formats.source import InputFile
from duibi.data.layouts import ENTITIES
from duibi.data.names import SENTENCE_ID
from duibi.data.sheet import Sheet
from duibi.errors import UserError

BETWEEN = "\x02"  # tokens or tags in one cell, as PaddleNLP writes them
TAG = re.compile(r"[Oo0]|([BIMESLUW])(?:[-_]([^\s\x02][^\x02]*))?|([bimes])-([^\s\x02]+)")
_most = partial(mostly, share=MOST)
_NAMES = ["text", "tags"]
_FIELD = re.compile(r"^[^ \t]*|[^ \t]+")  # the first is empty where the token is a space
_TAGGED_WORD = re.compile(r"\[?(.+?)/([A-Za-z]+\d?|[BIMES][-_]\w+)(?:\][A-Za-z]+)?")
_PLACED = re.compile(r".\d\d?")  # Weibo NER adds each character's place in its word
_ID = re.compile(r"([A-Za-z_: -]*\d+)?")
_LETTERS = re.compile("[A-Za-z]{2}")
_LAST_ALPHABET = "\u2e7f"  # the scripts up to here put spaces between words


def tagged_table(source: InputFile, split: str, is_segmented: bool) -> Table | None:
    """The sentences of a file of tokens and tags; None for a file of another kind."""
    if _has_columns(lines := list(islice(filter(str.strip, source.lines()), 500))):
        return Table(_columns(source), _NAMES, is_tall=True)
    if split == "new":
        return None
    if split == "test" and _most(len(line.rstrip(" \t")) == 1 for line in lines):
        return Table((_row(b[0][0], [c for _, c in b]) for b in _blocks(source)), ["text"])
    if ".txt" in source.path.suffixes and any(map(MARKUP.search, lines)):
        return Table((RawRow(number, [line]) for number, line in source.numbered()), ["text"])
    words = [_TAGGED_WORD.fullmatch(word) for line in lines for word in line.split()]
    tags = {word[2] for word in words if word}
    if _most(words):
        are_places = any(tag[0] == "B" for tag in tags) and all(map(TAG.fullmatch, tags))
        spelling = "{}" if are_places else "S" if is_segmented else "S-{}"
        return Table((_tagged_words(*row, spelling) for row in source.numbered()), _NAMES)
    if is_segmented and (split != "test" or len(words) > 2 * len(lines)):
        rows = ((number, line.split()) for number, line in source.numbered())
        return Table((_row(n, row, "S" * len(row)) for n, row in rows), _NAMES)
    return None


def by_sentence(sheet: Sheet) -> Sheet:
    """Joins rows of one token each. A sentence ends at another id, or else at an empty row."""
    named = [i for i, name in enumerate(sheet.own_names) if SENTENCE_ID.fullmatch(name)]
    columns, wanted = list(map(sheet.sample, range(sheet.width))), sheet.expected.wanted
    ids = named or [i for i, own in enumerate(columns) if all(map(_ID.fullmatch, own))]
    heads = ((i, [row.cells[i] for row in sheet.records[:500]]) for i in ids)
    key = next((i for i, head in heads if _most(a == b for a, b in pairwise(head))), None)
    tags = ([cell for cell in own if TAG.fullmatch(cell) and " " not in cell] for own in columns)
    has_tags = any(len(own) >= NEARLY_ALL * len(columns[0]) and _are_sure(own) for own in tags)
    is_untagged = key in named and not sheet.expected.needs_labels
    if sheet.width < 2 or not (is_untagged or has_tags):
        return sheet
    ids += [i for i in range(sheet.width) if sheet.name(i) in (wanted.group, wanted.time)]

    def sentences() -> Iterator[list[RawRow]]:
        held: list[RawRow] = []
        for row in (row for row in sheet if not row.is_blank and row.cells != sheet.names):
            is_other = held and key is not None and row.cells[key] not in ("", held[0].cells[key])
            if is_other or (held and key is None and row.line > held[-1].line + 1):
                yield held
                held = []
            held.append(row)
        yield held

    def joint(rows: list[RawRow]) -> RawRow:
        columns = enumerate(zip(*(row.cells for row in rows), strict=True))
        return _row(rows[0].line, *(own[:1] if i in ids else own for i, own in columns))

    table = Table(map(joint, sentences()), sheet.names or [], is_tall=True)
    return Sheet(table, sheet.expected)


def joined(tokens: Sequence[str]) -> tuple[str, list[int]]:
    """The text, and where each token starts. Words of an alphabet get a space between them."""
    has_words = any(map(_LETTERS.search, tokens))
    gaps = (has_words and max(a[-1:], b[:1]) <= _LAST_ALPHABET for a, b in pairwise(tokens))
    pieces = [
        f"{token} " if gap else token for token, gap in zip(tokens, [*gaps, False], strict=False)
    ]
    return "".join(pieces), [0, *accumulate(map(len, pieces))][:-1]


def _row(line: int, *columns: Sequence[str]) -> RawRow:
    return RawRow(
        line, [BETWEEN.join(each.strip(" ") or " " for each in column) for column in columns]
    )


def _blocks(source: InputFile) -> Iterator[list[tuple[int, str]]]:
    def is_token(numbered: tuple[int, str]) -> bool:
        line = numbered[1]
        is_comment = line.startswith("# ") and not TAG.fullmatch(line.split()[-1])
        return bool(line.strip()) and not (is_comment or line.startswith("-DOCSTART-"))

    return (list(lines) for kept, lines in groupby(enumerate(source.lines(), 1), is_token) if kept)


def _has_columns(lines: Sequence[str]) -> bool:
    """Whether each line is a token and its tag, and not a text or a table's row that ends so."""
    rows = list(map(_FIELD.findall, lines))
    tags = [row[-1] for row in rows if 1 < len(row) < 12 and TAG.fullmatch(row[-1])]
    is_table = _most("\t" in line and " " in line.rstrip().split("\t")[-1] for line in lines)
    has_ids = _most(a[0] == b[0] and a[0].isdigit() and a[2:] for a, b in pairwise(rows))
    is_tagged = len(tags) > 0.6 * len(rows) and _are_sure(tags)
    return is_tagged and not (is_table or has_ids or ENTITIES.is_usual_name("label", rows[0][-1]))


def _are_sure(tags: Sequence[str]) -> bool:
    return any(tag == "O" or len(tag) > 1 for tag in tags) or {"B", "E"} <= set(tags)


def _columns(source: InputFile) -> Iterator[RawRow]:
    """A record for each sentence. A line's token is first, after any number, and its tag last."""
    sample = list(
        islice((_FIELD.findall(line) for block in _blocks(source) for _, line in block), 20_000)
    )
    first = int(all(len(row) > 2 and row[0].isdigit() for row in sample))
    end = 1 if all(_PLACED.fullmatch(row[0]) for row in sample) else None
    for block in _blocks(source):
        rows = {number: _FIELD.findall(line)[first:] for number, line in block}
        for line in (line for line, row in rows.items() if len(row) < 2 and row != ["O"]):
            raise UserError(f"has no tag on line {line}. Write a token, a space and its tag.")
        tokens = [row[0][:end] if row[1:] else "" for row in rows.values()]
        yield _row(block[0][0], tokens, [row[-1] for row in rows.values()])


def _tagged_words(number: int, line: str, spelling: str) -> RawRow:
    """A line of word/tag pairs as a record. `spelling` adds a word's place to its tag."""
    words, tags = [], []
    for word in line.split():
        if not (parts := _TAGGED_WORD.fullmatch(word)):
            raise UserError(f"has no tag on {word[:40]!r} on line {number}. Write word/tag.")
        words.append(parts[1])
        tags.append(spelling.format(parts[2]))
    return _row(number, words, ["O" if tag in ("S-o", "S-O") else tag for tag in tags])
