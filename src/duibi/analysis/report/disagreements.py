"""The rows on which models differ, with spans marked in their text."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from duibi.analysis.evidence import Evidence
from duibi.analysis.saved import Prediction
from duibi.data import Span, label_text
from duibi.metrics import ANSWERS
from duibi.wording import shorten

_AROUND, _LONGEST = 12, 600  # characters


class Piece(NamedTuple):
    text: str
    mark: str = ""  # "right" or "off", within a span
    labels: str = ""  # of the spans that end here


class Cell(NamedTuple):
    pieces: list[Piece]
    is_wrong: bool = False


class Disagreement(NamedTuple):
    row: Prediction
    texts: list[str]
    cells: list[Cell]  # the gold one, then each model's


def differing_rows(answers: Sequence[list[Any]], evidence: Evidence) -> list[int]:
    """The rows that every model has answered, and not all alike. `answers` is by model."""
    if not evidence.spec.predicts:
        return []
    by_row = enumerate(zip(*answers, strict=True))
    rows = {number: given for number, given in by_row if len(set(given)) > 1 and None not in given}
    if evidence.spec.shown_as == "number":  # they all differ, so the widest gaps come first
        return sorted(rows, key=lambda number: min(rows[number]) - max(rows[number]))
    return list(rows)


def disagreement(number: int, answers: Sequence[list[Any]], evidence: Evidence) -> Disagreement:
    row, gold = evidence.rows[number], evidence.gold[number]
    given = [gold, *(own[number] for own in answers)]
    texts = [shorten(text, _LONGEST) for text in (row.text, row.text_pair) if text]
    if evidence.spec.shown_as == "marks":
        disputed = set[Span]().union(*given) - set(gold).intersection(*given)
        start = max(min(span.start for span in disputed) - _AROUND, 0)
        end = min(max(span.end for span in disputed) + _AROUND, len(row.text), start + _LONGEST)
        cells = [
            Cell(list(_marked(row.text, spans, gold, start, end)), spans != gold) for spans in given
        ]
        return Disagreement(row, [], cells)
    if evidence.spec.shown_as == "excerpt":
        return Disagreement(row, texts[1:], [_answer(row.text, each, gold) for each in given])
    if evidence.spec.shown_as == "text":
        said = (shorten(" / ".join(outputs), _LONGEST) for outputs in given)
        return Disagreement(row, texts, [Cell([Piece(each)]) for each in said])
    if evidence.spec.shown_as == "number":
        return Disagreement(row, texts, [Cell([Piece(f"{value:.4g}")]) for value in given])
    texts += [" / ".join(row.options)] if row.options else []
    return Disagreement(row, texts, [Cell([Piece(label_text(x))], x != gold) for x in given])


def _answer(passage: str, answers: Sequence[str], gold: Any) -> Cell:
    is_wrong = not ANSWERS.scores([gold], [answers])["em"]
    if not answers:
        return Cell([Piece("(no answer)")], is_wrong)
    before, found, after = passage.partition(answers[0])
    marked = Piece(answers[0], "off" if is_wrong else "right")
    return Cell(
        [Piece(before[-_AROUND:] if found else ""), marked, Piece(after[:_AROUND])], is_wrong
    )


def _marked(
    text: str, spans: Collection[Span], gold: Collection[Span], start: int, end: int
) -> Iterator[Piece]:
    """The text in marked pieces. It is cut at every edge, so that nested spans show too."""
    spans = [span for span in spans if span.start < end and span.end > start]
    edges = {edge for span in spans for edge in (span.start, span.end) if start < edge < end}
    yield Piece("…" if start > 0 else "")
    for left, right in pairwise(sorted({start, end, *edges})):
        over = [span for span in spans if span.start < right and span.end > left]
        mark = "" if not over else "right" if all(span in gold for span in over) else "off"
        yield Piece(
            text[left:right], mark, " ".join(s.label for s in over if min(s.end, end) == right)
        )
    yield Piece("…" if end < len(text) else "")
