"""The word tools' input and output."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal

from duibi.data import Columns, Example
from duibi.data.columns import Column
from duibi.data.formats import Expected
from duibi.data.raw import RawFile
from duibi.destinations import Destination
from duibi.errors import UserError
from duibi.text import Segmenter, characters
from duibi.wording import shorten

type File = str | PathLike[str]
type Texts = File | Iterable[str]
type Unit = Literal["characters", "words", "spaces"]  # the last for text that is already segmented
MOST_CHARACTERS = 100_000_000


def read_texts(texts: Texts, column: Column | None = None) -> list[Example]:
    """A table's cells, or each line, with its number. None is blank."""
    if hasattr(texts, "columns"):
        raise UserError('Give the column of texts, as in frame["text"], and not the DataFrame.')
    if isinstance(texts, str | PathLike):
        if not os.path.exists(path := Path(name := str(texts)).expanduser()):  # noqa: PTH110
            raise UserError(
                f"There is no file {shorten(name, 60)}. Check the order of the arguments. "
                "In Python, texts themselves go in a list."
            )
        source: Iterable[Example] = _rows(
            RawFile(path, name, Expected("new", wanted=Columns(column)), by_line=True)
        )
    else:
        numbered = ((number, text) for number, text in enumerate(texts, 1) if isinstance(text, str))
        name = "The list of texts"
        source = (Example(t.strip(), line=n) for n, t in numbered if t.strip())
    found, size = [], 0
    for example in source:
        found.append(example)
        if (size := size + len(example.text)) > MOST_CHARACTERS:
            raise UserError(
                f"{name} has over {MOST_CHARACTERS:,} characters, the limit. Take a part."
            )
    if not found:
        raise UserError(f"{name} is empty. Give it a text on each line or row.")
    return found


def _rows(file: RawFile) -> Iterator[Example]:
    try:
        yield from file
    except UserError as error:  # whose advice is for training
        advice = re.sub(r"data\.text=?", "--column ", str(error).partition(" To join two")[0])
        raise UserError(
            advice.replace(" )", ")").replace(
                "name the encoding with data.encoding", "save it in UTF-8"
            )
        ) from error


def read_lines(texts: Texts, column: Column | None = None) -> list[str]:
    lines = (line for example in read_texts(texts, column) for line in example.text.splitlines())
    return list(filter(str.strip, lines))


def split(
    lines: Sequence[str], unit: Unit, dictionary: Sequence[str] = ()
) -> Iterator[Sequence[str]]:
    """The texts with their case and width folded, as the models fold them."""
    if unit not in ("characters", "words", "spaces"):
        raise UserError(f"There is no unit {unit}. Give characters, words or spaces.")
    if unit == "words":
        return Segmenter(dictionary=dictionary).each(lines)
    return (
        map(characters, lines) if unit == "characters" else (characters(x).split() for x in lines)
    )


def check_range(least: float, most: float, **settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not least <= value <= most:
            raise UserError(
                f"--{name.replace('_', '-')} {value} is not allowed. Give {least:,} to {most:,}."
            )


def output_file(output: File, overwrite: bool, *read: object) -> Destination:
    """`read` are the tool's other arguments that may name a file."""
    if Path(output).suffix.lower() in (".xlsx", ".xls"):
        raise UserError(f"{output} would be no workbook. Name a .txt file.")
    return Destination(output, overwrite, (f for f in read if isinstance(f, str | PathLike)))
