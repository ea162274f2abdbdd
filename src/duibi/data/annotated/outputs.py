"""The texts to generate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from duibi.data.annotated.fields import Fields, Flaws, Item
from duibi.data.annotated.questions import answers_of
from duibi.data.example import Example


def read_outputs(
    rows: Sequence[tuple[Item, Example]], fields: Fields, flaws: Flaws
) -> list[Example]:
    return [replace(example, outputs=outputs_of(item, fields)) for item, example in rows]


def outputs_of(item: Item, fields: Fields) -> tuple[str, ...]:
    """A list holds several that are right, as does a question's list of answers."""
    value = item.values.get(field := fields.found["label"])
    if isinstance(value, str) and not value.lstrip().startswith(('["', "['", "[{", '{"text')):
        return (fields.cell(item, "label").strip(),) if value.strip() else ()
    found = answers_of(item, field, defaultdict(list))
    return tuple(dict.fromkeys(text for text, _ in found))
