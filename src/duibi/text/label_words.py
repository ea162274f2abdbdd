"""The setting `model.method.words`: a word for each label, for a masked LM to write."""

import re
from collections.abc import Collection

from duibi.errors import UserError, suggest

_ENTRY = re.compile(r"(.+?)\s*[:：=]\s*([^:：=]+)")
_KEY = "model.method.words"


def label_words(entries: object, labels: Collection[str], are_all: bool = False) -> dict[str, str]:
    """Parses LABEL:WORD entries. With `are_all`, one for an unknown label is an error."""
    given = {}
    for entry in entries if isinstance(entries, list) else filter(None, [entries]):
        if not (found := _ENTRY.fullmatch(str(entry))):
            raise UserError(f"{_KEY} has {entry}. Write LABEL:WORD, as in '{_KEY}=[1:好,0:差]'.")
        if are_all and found[1] not in labels:
            raise UserError(f"{_KEY} names no class: {found[1]}. {suggest(found[1], labels)}")
        given[found[1]] = found[2]
    for label in labels:
        if label not in given and not any(map(str.isalpha, label)):
            raise UserError(
                f"The label {label} is no word that a language model could choose. "
                f"Give each label one, as in '{_KEY}=[{label}:好]'."
            )
    return {label: given.get(label, label) for label in labels}
