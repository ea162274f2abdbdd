import hashlib
import json
import string
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import regex

Label = str | tuple[str, ...]  # in multi-label data, each row's labels, sorted

_NOISE = regex.compile(rf"[\p{{P}}\p{{Z}}\p{{Cc}}\p{{Cf}}{regex.escape(string.punctuation)}]+")
_CONTENT = ("text", "text_pair", "label", "probabilities", "group")


@dataclass(frozen=True, slots=True)
class Example:
    """A text as the user gave it, with its gold or its predicted annotations."""

    text: str
    label: Label | None = None
    probabilities: Mapping[str, float] | None = None
    line: int | None = field(default=None, compare=False)
    text_pair: str | None = None
    group: str | None = None
    time: datetime | None = field(default=None, compare=False)

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if self.text_pair is None else (self.text, self.text_pair)

    @property
    def labels(self) -> tuple[str, ...]:
        return each_of(self.label)

    def content(self) -> dict[str, Any]:
        """The fields that are set, without the place and the time that the example came from."""
        return {name: value for name in _CONTENT if (value := getattr(self, name)) is not None}


def each_of(label: Label | None) -> tuple[str, ...]:
    return (label,) if isinstance(label, str) else label or ()


def labels_of(examples: Iterable[Example]) -> list[Label]:
    return ["" if example.label is None else example.label for example in examples]


def label_text(label: Label | None) -> str:
    return " + ".join(each_of(label))


def repeat_key(text: str, text_pair: str | None = None) -> str:
    """Equal for texts that differ only in case, width, spaces or punctuation."""
    key = _NOISE.sub("", unicodedata.normalize("NFKC", text).casefold())
    return key if text_pair is None else f"{key}\t{repeat_key(text_pair)}"


def digest_examples(examples: Iterable[Example]) -> str:
    digest, encode = hashlib.sha256(), json.JSONEncoder(sort_keys=True).encode
    for example in examples:
        digest.update(encode(example.content()).encode("ascii"))
    return digest.hexdigest()
