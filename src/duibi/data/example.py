import hashlib
import json
import string
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Self

import numpy as np
import regex

from duibi.label import Label, each_of, label_text

_NOISE = regex.compile(rf"[\p{{P}}\p{{Z}}\p{{Cc}}\p{{Cf}}{regex.escape(string.punctuation)}]+")


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A labelled stretch of the text as the user gave it: `text[start:end] == span.text`."""

    start: int
    end: int
    label: str
    text: str

    @classmethod
    def of(cls, text: str, start: int, end: int, label: str) -> Self:
        return cls(start, end, label, text[start:end])

    def content(self) -> dict[str, Any]:
        return {"start": self.start, "end": self.end, "label": self.label, "text": self.text}


# Answers and outputs are a tuple of texts, and none is an empty one.
type Annotation = Label | tuple[Span, ...] | tuple[float, ...] | float
ANSWER = "answer"  # the label of an answer's span


@dataclass(frozen=True, slots=True)
class Example:
    """A text as the user gave it, with its gold or its predicted annotations.

    A question is the `text_pair` of its passage. `spans` are entities, or where an answer stands.
    """

    text: str
    label: Label | None = None
    probabilities: Mapping[str, float] | None = None
    line: int | None = field(default=None, compare=False)
    text_pair: str | None = None
    group: str | None = None
    time: datetime | None = field(default=None, compare=False)
    spans: tuple[Span, ...] | None = None
    answers: tuple[str, ...] | None = None
    options: tuple[str, ...] | None = None
    outputs: tuple[str, ...] | None = None  # the texts to generate, of which any is right
    tally: tuple[float, ...] | None = None  # of a raw document: what it adds to the scores
    value: float | None = None
    abstained: bool | None = None  # true where a prediction was too unsure to give

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if self.text_pair is None else (self.text, self.text_pair)

    @property
    def labels(self) -> tuple[str, ...]:
        """Its classes, or the type of each of its entities."""
        if self.spans and self.answers is None:
            return tuple(span.label for span in self.spans)
        return each_of(self.label)

    @property
    def key(self) -> str:
        """Its repeat key, which is equal for examples that repeat each other."""
        return repeat_key(self.text, self.text_pair, self.options)

    @property
    def answer(self) -> str | None:
        return self.answers[0] if self.answers else None

    @property
    def output(self) -> str | None:
        return self.outputs[0] if self.outputs else None

    @property
    def annotation(self) -> Annotation | None:
        """The gold or predicted value that is scored."""
        kinds = self.answers, self.outputs, self.tally, self.spans, self.value
        return next((each for each in kinds if each is not None), self.label)

    @property
    def summary(self) -> str:
        """Its annotation in a line."""
        if self.answers is None and self.spans is not None:
            return "; ".join(f"{s.text} {s.label} {s.start}:{s.end}" for s in self.spans)
        if self.value is not None:
            return f"{self.value:.6g}"
        return self.answer or self.output or label_text(self.label)

    def content(self) -> dict[str, Any]:
        """The fields that are set, without the place and the time that the example came from."""
        found = {name: value for name in _CONTENT if (value := getattr(self, name)) is not None}
        return found | {"spans": [span.content() for span in self.spans]} if self.spans else found


_CONTENT = [each.name for each in fields(Example) if each.compare]


def labels_of(examples: Iterable[Example]) -> list[Label]:
    return ["" if example.label is None else example.label for example in examples]


def annotations_of(examples: Iterable[Example]) -> list[Any]:
    return [example.annotation for example in examples]


def repeat_key(
    text: str, text_pair: str | None = None, options: Iterable[str] | None = None
) -> str:
    """A normal form, equal for texts that differ only in case, width, spaces or punctuation."""
    key = _NOISE.sub("", unicodedata.normalize("NFKC", text).casefold())
    key = key if text_pair is None else f"{key}\t{repeat_key(text_pair)}"
    return "\t".join([key, *sorted(map(str.strip, options))]) if options else key


def in_chunks(
    examples: Iterable[Example], most: int = 8192, characters: int = 4_000_000
) -> Iterator[list[Example]]:
    chunk, size = [], 0
    for example in examples:
        chunk.append(example)
        if (size := size + sum(map(len, example.texts))) > characters or len(chunk) == most:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def fingerprints(keys: Iterable[str]) -> np.ndarray:
    """A number for each repeat key, by which a run can say what it trained on."""
    digests = (hashlib.blake2b(key.encode(), digest_size=8).digest() for key in keys)
    return np.fromiter(map(int.from_bytes, digests), np.uint64)


def digest_examples(examples: Iterable[Example]) -> str:
    digest, encode = hashlib.sha256(), json.JSONEncoder(sort_keys=True).encode
    for example in examples:
        digest.update(encode(example.content()).encode("ascii"))
    return digest.hexdigest()
