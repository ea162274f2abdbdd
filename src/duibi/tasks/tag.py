"""Entities, words or parts of speech: typed spans of a text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mode
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt
from torch import Tensor, nn

from duibi.data import Example, Span, annotations_of
from duibi.layers import Batch, Rounding, Share, TokenRows
from duibi.losses import OUTSIDE, Classes
from duibi.metrics import EntityScorer
from duibi.tasks import tagging_heads as heads
from duibi.tasks.head import Head, filled
from duibi.tasks.offsets import span_of, tokens_of
from duibi.tasks.rule import Rule
from duibi.tasks.task import Pieces, Rows, Task
from duibi.text import Dictionary, Origins

_LONGEST_STRETCH = 64  # tokens


class Tag(Task):
    """A long text goes through windows that share `stride` tokens."""

    needs_offsets = True

    def __init__(
        self,
        head: Literal["crf", "softmax", "span"],
        context: heads.Context | None,
        dropout: Share,
        stride: NonNegativeInt,
    ) -> None:
        self.kind, self.context, self.dropout, self.stride = head, context, dropout, stride
        self.types: list[str] = []
        self.longest = 1
        self.losses = ("plain",) if head == "crf" else ("plain", "softmax", "classes")

    def baseline(self) -> Task:
        return MaxMatch(self)

    def unanswered(self, example: Example) -> Example:
        return replace(example, spans=())

    def fit(self, examples: Sequence[Example]) -> None:
        spans = [span for example in examples for span in example.spans or ()]
        self.types = sorted({span.label for span in spans})
        self.longest = min(max((len(span.text) for span in spans), default=1), _LONGEST_STRETCH)

    def rows(self, pieces: Pieces, features: Any, max_len: int | None) -> Rows:
        cut = features.windows(max_len, self.stride)
        spans = [self._numbered(example.spans or ()) for example in pieces.examples]
        owners = enumerate(cut.owners)
        return Rows(pieces, cut, [self._entities(cut.features, row, spans[i]) for row, i in owners])

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Batch, Tensor]:
        batch = rows.features.batch(indices, rounding)
        starts, real = batch.starts.numpy(), int(batch.starts[-2])
        entities = np.concatenate(
            [rows.targets[i] + [s, s, 0] for i, s in zip(indices, starts, strict=False)]
        )
        if self.kind != "span":
            return batch, filled(heads.as_tags(entities, real), len(batch.ids))
        left = starts[batch.owners[:real].numpy() + 1] - np.arange(real)
        return batch, filled(heads.as_stretches(entities, left, self.longest), len(batch.ids))

    def classes(self, rows: Rows) -> Classes:
        """Tags count tokens, and the span head stretches."""
        (first, last, types), is_span = np.concatenate(rows.targets).T, self.kind == "span"
        sizes = np.bincount(types, None if is_span else last - first + 1, len(self.types))
        others = rows.features.lengths.sum() * (self.longest if is_span else 1) - sizes.sum()
        names = [OUTSIDE, *np.repeat(self.types, 1 if is_span else 4).tolist()]
        return Classes(names, {OUTSIDE: others} | dict(zip(self.types, sizes, strict=True)))

    def head(self, width: int, loss: nn.Module) -> Head:
        common = width, self.context, self.dropout, loss
        if self.kind == "span":
            return heads.SpanScorer(len(self.types), self.longest, *common)
        return heads.Tagger(len(self.types), self.kind == "crf", *common)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        found = [outputs[row, :length] for row, length in enumerate(rows.features.lengths)]
        predicted = []
        for example, own in zip(examples, rows.by_example(), strict=True):
            spans = set(self._spans(example.text, rows.features, own, found))
            predicted.append(replace(example, spans=tuple(self._possible(spans))))
        return predicted

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        types = {label for example in gold for label in example.labels}.union(self.types)
        return EntityScorer(types).scores(annotations_of(gold), annotations_of(predicted))

    def state(self) -> dict[str, Any]:
        return {"types": self.types, "longest": self.longest}

    def restore(self, state: dict[str, Any]) -> None:
        self.types, self.longest = state["types"], state["longest"]

    def _possible(self, spans: Iterable[Span]) -> list[Span]:
        """Tags cannot overlap, so with them a longer span wins over those that it touches."""
        if self.kind == "span":
            return sorted(spans)
        kept, taken = [], set[int]()
        for span in sorted(spans, key=lambda span: (span.start - span.end, span)):
            if taken.isdisjoint(own := range(span.start, span.end)):
                kept.append(span)
                taken.update(own)
        return sorted(kept)

    def _numbered(self, spans: Iterable[Span]) -> np.ndarray:
        """(spans, 3): the start, end and type of those that can be trained on."""
        known = self._possible(span for span in spans if span.label in self.types)
        triples = [(span.start, span.end, self.types.index(span.label)) for span in known]
        return np.array(triples, int).reshape(-1, 3)

    def _entities(self, windows: TokenRows, row: int, spans: np.ndarray) -> np.ndarray:
        """What a window shows of an entity counts as one."""
        first, last = tokens_of(windows, row, spans[:, 0], spans[:, 1])
        entities = np.stack([first, last, spans[:, 2]], axis=1)[first <= last]
        if self.kind == "span":
            return entities
        # Two entities may share a token, which only the first can have.
        return entities[entities[:, 0] > np.append(-1, entities[:, 1])[:-1]]

    def _spans(
        self, text: str, windows: TokenRows, rows: np.ndarray, found: list[np.ndarray]
    ) -> Iterator[Span]:
        """Where windows overlap, a span is taken from the one that holds it more centrally."""
        places = [windows.located(row)[1] for row in rows]
        seams = [-1, *(a[-1, 1] + b[0, 0] for a, b in pairwise(places)), 2 * len(text)]  # doubled
        read = heads.of_stretches if self.kind == "span" else heads.of_tags
        for row, (low, high) in zip(rows, pairwise(seams), strict=True):
            for first, last, number in read(found[row]).tolist():
                span = span_of(text, windows, row, first, last, self.types[number])
                if span and low <= span.start + span.end < high:
                    yield span


class MaxMatch(Rule[Tag]):
    """From left to right, the longest text that was an entity in training, with its usual type."""

    def fit(self, examples: Sequence[Example]) -> None:
        super().fit(examples)
        spans = [span for example in examples for span in example.spans or ()]
        seen: dict[str, Counter[str]] = defaultdict(Counter)
        for span in spans:
            seen[span.text][span.label] += 1
        characters = sum(len("".join(example.text.split())) for example in examples)
        # Where every character is in a span, as in segmenting, an unknown one is a span too.
        is_covered = sum(len(span.text) for span in spans) > 0.99 * characters
        other = mode(span.label for span in spans) if is_covered else None
        self._adopt({text: types.most_common(1)[0][0] for text, types in seen.items()}, other)

    def guess(self, example: Example) -> Example:
        text, found = self.featurizer.cleaned(example.text, origins := Origins(example.text)), {}
        for start, end in self.entries.matches(text):
            if label := self.types.get(text[start:end], text[start].strip() and self.other):
                found[start, end] = label
        places = origins.of(np.array(list(found), int).reshape(-1, 2)).tolist()
        spans = (
            Span.of(example.text, a, b, x) for (a, b), x in zip(places, found.values(), strict=True)
        )
        return replace(example, spans=tuple(dict.fromkeys(spans)))

    def state(self) -> dict[str, Any]:
        return super().state() | {"dictionary": self.dictionary, "other": self.other}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._adopt(state["dictionary"], state["other"])

    def _adopt(self, dictionary: dict[str, str], other: str | None) -> None:
        self.dictionary, self.other = dictionary, other
        self.types = {self.featurizer.cleaned(text): label for text, label in dictionary.items()}
        self.entries = Dictionary(filter(None, self.types))
