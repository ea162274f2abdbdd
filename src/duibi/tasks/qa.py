"""An answer copied from a passage: the question's own, or one that BM25 finds among documents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.special import log_expit, log_softmax
from torch import Tensor, nn

from duibi.data import ANSWER, Example, Span, annotations_of
from duibi.errors import UserError
from duibi.layers import Batch, Rounding, TokenRows
from duibi.metrics import ANSWERS, RETRIEVAL_RECALL
from duibi.tasks.head import filled
from duibi.tasks.offsets import span_of, tokens_of
from duibi.tasks.reader import Reader
from duibi.tasks.rule import Rule
from duibi.tasks.task import Pieces, Rows, Task
from duibi.text.passages import Passage, passages, retriever, sentences

_SHORTEST_LIMIT = 30  # tokens that an answer may have, however short those in training were


class _Mark(NamedTuple):
    log_chance: float
    row: int
    first: int
    last: int


class Qa(Task):
    """With `documents`, the best `retrieve` of their passages are read, and never the row's own.

    A question trains on the windows with its answer, and on at most `negatives` others.
    """

    needs_offsets = True
    longest_auto = 384

    def __init__(
        self,
        stride: NonNegativeInt,
        negatives: NonNegativeInt,
        retrieve: PositiveInt | None,
        passage: Annotated[int, Field(ge=20)],
        documents: Sequence[str] | None = None,
    ) -> None:
        self.stride, self.negatives, self.passage = stride, negatives, passage
        self.retrieve, self.documents = retrieve or 0, tuple(documents or () if retrieve else ())
        self.longest, self.may_abstain = _SHORTEST_LIMIT, False

    def baseline(self) -> Task:
        return BestSentence(self)

    def accept(self, example: Example, is_paired: bool) -> Example:
        if self.documents:
            return replace(example, text=example.texts[-1], text_pair=None)
        if example.text_pair is None:
            raise UserError(
                "This model needs a passage and a question: --text PASSAGE --question QUESTION, "
                "in Python a tuple of the two, or in a file the columns context and question."
            )
        return example

    def unanswered(self, example: Example) -> Example:
        return replace(example, answers=(), spans=())

    def sources(self, example: Example) -> list[Passage]:
        if not self.documents:
            return [Passage(example.text, 0, len(example.text))]
        return retriever(self.documents, self.passage).search(example.texts[-1], self.retrieve)

    def pieces(self, examples: Sequence[Example], is_training: bool) -> Pieces:
        """In each, `text` is the question, and `text_pair` the passage that spans refer to."""
        pieces, owners = [], []
        for owner, example in enumerate(examples):
            for source in self._lessons(example) if is_training else self.sources(example):
                spans = _within(example, source) if is_training else None
                pieces.append(Example(example.texts[-1], text_pair=source.text, spans=spans))
                owners.append(owner)
        if not pieces:
            raise UserError("No training question has its answer in its passage. Check data.label.")
        return Pieces(pieces, np.array(owners))

    def fit(self, examples: Sequence[Example]) -> None:
        lengths = [len(span.text) for example in examples for span in example.spans or ()]
        self.longest = max(_SHORTEST_LIMIT, int(np.percentile(lengths or [0], 99)))
        self.may_abstain = not all(example.answers for example in examples)

    def rows(self, pieces: Pieces, features: Any, max_len: int | None) -> Rows:
        rows = Rows(pieces, features.windows(max_len, self.stride), ())
        if pieces.examples[0].spans is None:
            return rows
        targets = [target for own in rows.by_example() for target in self._targets(rows, own)]
        return replace(rows, targets=np.array(targets))

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Batch, Tensor]:
        chosen = np.asarray(rows.targets)[indices]
        return rows.features.batch(chosen[:, 0], rounding), filled(chosen[:, 1:], rounding.rows)

    def head(self, width: int, loss: nn.Module) -> Reader:
        return Reader(width, loss)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        predicted, lengths = [], rows.features.lengths
        for example, own in zip(examples, rows.by_example(), strict=True):
            scores = {row: outputs[row, : lengths[row]].astype(np.float64) for row in own}
            marks = (self._best(rows.features, *each) for each in scores.items())
            _, row, first, last = max(marks, key=lambda mark: mark.log_chance)
            source = self.sources(example)[rows.cut.owners[row] - rows.cut.owners[own[0]]]
            span = span_of(source.text, rows.features, row, first, last, ANSWER)
            abstains = self.may_abstain and max(each[:, 2].max() for each in scores.values()) < 0
            predicted.append(_answered(example, source, None if abstains else span))
        return predicted

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        scores = ANSWERS.scores(annotations_of(gold), annotations_of(predicted))
        if self.documents:
            hits = [any(_holds(e, source) for source in self.sources(e)) for e in gold if e.answers]
            scores[RETRIEVAL_RECALL] = sum(hits) / max(len(hits), 1)
        return scores

    def state(self) -> dict[str, Any]:
        return {
            "longest": self.longest,
            "may_abstain": self.may_abstain,
            "documents": self.documents,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.longest, self.may_abstain = state["longest"], state["may_abstain"]
        self.documents = tuple(state["documents"])

    def _lessons(self, example: Example) -> list[Passage]:
        """The passage with most of the answer, whether BM25 finds it or not; then its rivals."""
        if example.answers and not example.spans:
            return []
        if not (self.documents and example.spans):
            return self.sources(example)
        [answer] = example.spans
        own = max(
            passages(example.text, self.passage),
            key=lambda p: min(p.end, answer.end) - max(p.start, answer.start),
        )
        elsewhere = (source for source in self.sources(example) if not _within(example, source))
        rivals = (source for source in elsewhere if answer.text not in source.text)
        return [own, *islice(rivals, self.negatives)]

    def _targets(self, rows: Rows, own: np.ndarray) -> Iterator[tuple[int, int, int]]:
        """A row, with its answer's first and last token. An answer longer than a window is cut."""
        shown = {}
        for row in own:
            for span in rows.pieces.examples[rows.cut.owners[row]].spans or ():
                bounds = np.array([[span.start], [span.end]])
                [first], [last] = tokens_of(rows.features, row, *bounds)
                if first <= last:
                    shown[row] = first, last
        most = max((last - first for first, last in shown.values()), default=0)
        yield from ((row, *ends) for row, ends in shown.items() if ends[1] - ends[0] == most)
        nearest = sorted(
            set(own) - set(shown), key=lambda row: (abs(row - min(shown, default=0)), row)
        )
        yield from ((row, 0, 0) for row in nearest[: self.negatives + (not shown)])

    def _best(self, windows: TokenRows, row: int, scores: np.ndarray) -> _Mark:
        before, offsets = windows.located(row)
        if not len(offsets):
            return _Mark(-np.inf, row, 0, 0)
        starts, ends = log_softmax(scores[:, :2], axis=0)[before : before + len(offsets)].T
        longest = min(self.longest, len(ends))
        ends = sliding_window_view(np.pad(ends, (0, longest - 1), constant_values=-np.inf), longest)
        first, more = divmod(int((both := starts[:, None] + ends).argmax()), longest)
        log_chance = both[first, more] + log_expit(scores[:, 2].max())
        return _Mark(log_chance, row, before + first, before + first + more)


class BestSentence(Rule[Qa]):
    """The sentence that shares most with the question."""

    def guess(self, example: Example) -> Example:
        asked = self.terms(example.texts[-1])
        candidates = [
            (p, Span.of(p.text, *bounds, ANSWER))
            for p in self.task.sources(example)
            for bounds in sentences(p.text)
        ]
        if not candidates:
            return self.unanswered(example)
        source, sentence = max(candidates, key=lambda each: len(asked & self.terms(each[1].text)))
        return _answered(example, source, sentence)


def _holds(example: Example, source: Passage) -> bool:
    return source.document == example.text and any(a in source.text for a in example.answers or ())


def _within(example: Example, source: Passage) -> tuple[Span, ...]:
    """As much of the answer as the passage holds."""
    spans = example.spans or () if source.document == example.text else ()
    bounds = ((max(s.start, source.start), min(s.end, source.end)) for s in spans)
    return tuple(
        Span.of(source.text, a - source.start, b - source.start, ANSWER) for a, b in bounds if a < b
    )


def _answered(example: Example, source: Passage, span: Span | None) -> Example:
    """Its text is the passage that the answer was taken from."""
    spans = (span,) if span else ()
    answers = tuple(span.text for span in spans)
    return replace(
        example, text=source.text, text_pair=example.texts[-1], spans=spans, answers=answers
    )
