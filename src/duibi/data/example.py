import hashlib
import json
import string
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import regex

_NOISE = regex.compile(rf"[\p{{P}}\p{{Z}}\p{{Cc}}\p{{Cf}}{regex.escape(string.punctuation)}]+")


@dataclass(frozen=True, slots=True)
class Example:
    """A text as the user gave it, with its gold or its predicted annotations."""

    text: str
    label: str | None = None
    probabilities: Mapping[str, float] | None = None
    line: int | None = field(default=None, compare=False)

    def content(self) -> dict[str, Any]:
        """The fields that are set, without the place that the example came from."""
        fields = {"text": self.text, "label": self.label, "probabilities": self.probabilities}
        return {name: value for name, value in fields.items() if value is not None}


def labels_of(examples: Iterable[Example]) -> list[str]:
    return [example.label or "" for example in examples]


def repeat_key(text: str) -> str:
    """Equal for texts that differ only in case, width, spaces or punctuation."""
    return _NOISE.sub("", unicodedata.normalize("NFKC", text).casefold())


def digest_examples(examples: Iterable[Example]) -> str:
    digest, encode = hashlib.sha256(), json.JSONEncoder(sort_keys=True).encode
    for example in examples:
        digest.update(encode(example.content()).encode("ascii"))
    return digest.hexdigest()
