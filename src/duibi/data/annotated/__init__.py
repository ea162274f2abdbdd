"""Files of entities, of questions with answers or options, and of texts to generate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from duibi.data import limits
from duibi.data.annotated.choices import read_choices
from duibi.data.annotated.entities import read_entities
from duibi.data.annotated.fields import Fields, Flaws, Item
from duibi.data.annotated.items import read_items
from duibi.data.annotated.outputs import outputs_of, read_outputs
from duibi.data.annotated.questions import read_questions
from duibi.data.dates import read_dates
from duibi.data.example import Example
from duibi.data.formats.table import as_cell
from duibi.data.reading import Reading, blaming
from duibi.data.settings import DataSettings
from duibi.digests import digest_data
from duibi.errors import UserError

_ITEMS_LOOKED_AT = 2000
_NO_DOCUMENT = "data.documents lacks the question's docid, so it is skipped"


def read_annotated(
    path: Path, settings: DataSettings, split: str, documents: Mapping[str, str]
) -> Reading:
    """A question that has no passage of its own finds it in `documents`, by id."""
    flaws: Flaws = defaultdict(list)
    items = list(islice(read_items(path, settings, split, flaws), limits.ROWS + 1))
    limits.check_rows(len(items))
    fields = Fields(items, settings, split, bool(documents))
    plain = [(item, fields.example(item, documents)) for item in items]
    usable = [
        (item, e) for item, e in plain if all(map(str.strip, e.texts)) and fields.is_whole(item)
    ]
    if settings.annotations == "outputs" and fields.label is not None:
        usable = [(item, example) for item, example in usable if outputs_of(item, fields)]
    if documents and (lost := [item.line for item, example in plain if not example.text]):
        if len(lost) == len(items):
            raise UserError(
                "names no docid that data.documents has. Give each document its docid, "
                "or each question its context."
            )
        flaws[_NO_DOCUMENT] = lost
    if not usable:
        raise UserError(f"has no row with all of {', '.join(map(str, fields.found.values()))}.")
    read = {"spans": read_entities, "answers": read_questions, "options": read_choices}
    read["outputs"] = read_outputs
    examples = [example for _, example in usable]
    if fields.label is not None:
        examples = read[str(settings.annotations)](usable, fields, flaws)
    if split == "test" and not any(example.annotation for example in examples):
        examples, fields.label = [example for _, example in usable], None
        flaws.clear()
    examples = _placed(examples, [item for item, _ in usable], fields, settings)
    kept = {item.line for item, _ in usable}
    skipped = [item.line for item in items if item.line not in kept]
    return Reading(
        examples, fields.columns, skipped, flaws={f: lines for f, lines in flaws.items() if lines}
    )


def read_documents(path: Path, settings: DataSettings) -> dict[str, str]:
    """By id, or by text without one. The different texts of one id are its paragraphs."""
    plain = DataSettings(annotations=settings.annotations)
    items = list(read_items(path, plain, "documents", defaultdict(list)))
    fields = Fields(items, plain, "documents")
    parts: dict[str, dict[str, None]] = defaultdict(dict)
    for item in items:
        if (text := fields.cell(item, "text")).strip():
            parts[fields.cell(item, "document").strip() or text][text] = None
    return {key: "\n".join(texts) for key, texts in parts.items()}


class AnnotatedInputs:
    """As `Inputs`, for the files that only these tasks read."""

    def __init__(self, path: Path, origin: str, settings: DataSettings, like: DataSettings) -> None:
        self.origin = origin
        with blaming(origin):
            rest = read_items(path, settings, "new", defaultdict(list), like)
            head = list(islice(rest, _ITEMS_LOOKED_AT))
            self.fields, self.items = Fields(head, settings, "new", like=like), chain(head, rest)
        self.names = [n if isinstance(n, str) else f"column {n + 1}" for n in self.fields.names]

    def __iter__(self) -> Iterator[tuple[Example, list[str]]]:
        with blaming(self.origin):
            for item in self.items:
                cells = map(
                    partial(as_cell, line=item.line), map(item.values.get, self.fields.names)
                )
                yield self.fields.example(item, {}), list(cells)


def _placed(
    examples: list[Example], items: Sequence[Item], fields: Fields, settings: DataSettings
) -> list[Example]:
    """With the groups and the times that splits go by. A passage is a group unless one is named."""
    dated = ((fields.cell(item, "time"), item.line) for item in items)
    dates = read_dates(dated, settings.day_first) if "time" in fields.found else {}
    return [
        replace(
            example,
            group=fields.cell(item, "group").strip()
            or (example.text_pair and digest_data(example.text)[:12]),
            time=dates.get(fields.cell(item, "time")),
        )
        for example, item in zip(examples, items, strict=True)
    ]
