"""One of a question's options, or the one that fills a blank."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from duibi.data import Example, annotations_of
from duibi.errors import UserError
from duibi.layers import Features, LongText, Rounding
from duibi.losses import NO_TARGET, UNSEEN
from duibi.metrics import CHOICES
from duibi.tasks.classifier import Classifier
from duibi.tasks.head import filled
from duibi.tasks.rule import Rule
from duibi.tasks.task import Pieces, Rows, Task, without_windows

_BLANK = re.compile(
    r"_{2,}|＿+|[(（]\s*[)）]|\[(?:MASK|BLANK\d*)\]|#idiom\d*#|X{4,}|(?<!\S)_(?!\S)"
)
_AROUND = 24  # characters on each side of a blank


class Chooser(Classifier):
    """Scores each option's row. A target lists a question's rows, the right one first."""

    def cost(self, outputs: Tensor, targets: Tensor, batch: Any) -> Tensor:
        scores = outputs[:, 0].index_select(0, targets.clamp(min=0).flatten()).view(targets.shape)
        right = torch.where(targets[:, 0] == NO_TARGET, NO_TARGET, 0)
        return self.loss(scores.masked_fill(targets == NO_TARGET, UNSEEN), right)


class Choose(Task):
    """Each option is read in a pair with the passage. `batch_size` counts questions."""

    longest_auto = 256

    def __init__(self, long_text: LongText | None = None) -> None:
        self.long_text = without_windows(long_text, "task=choose")

    def baseline(self) -> Task:
        return MostOverlap(self)

    def accept(self, example: Example, is_paired: bool) -> Example:
        if example.options == ():  # a blank row, which gets no answer
            return replace(example, text="", text_pair=None)
        if example.options is None:
            raise UserError(
                "This model needs options: --option A --option B, "
                "or in Python a tuple (passage, question, options)."
            )
        return example

    def unanswered(self, example: Example) -> Example:
        return replace(example, answers=())

    def pieces(self, examples: Sequence[Example], is_training: bool) -> Pieces:
        pieces = [_piece(e, option) for e in examples for option in _options(e)]
        return Pieces(pieces, np.arange(len(examples)).repeat([len(_options(e)) for e in examples]))

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        rows = Rows(pieces, features.cut(max_len, self.long_text), ())
        questions = rows.by_example()
        targets = np.full((len(questions), max(map(len, questions))), NO_TARGET)
        for target, own in zip(targets, questions, strict=True):
            target[: len(own)] = sorted(own, key=lambda row: not pieces.examples[row].answers)
        return replace(rows, targets=targets)

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Any, Tensor]:
        chosen = np.asarray(rows.targets)[indices]
        is_real = chosen != NO_TARGET
        places = np.where(is_real, is_real.cumsum().reshape(chosen.shape) - 1, NO_TARGET)
        widened = rounding._replace(rows=rounding.rows * chosen.shape[1])
        return rows.features.batch(chosen[is_real], widened), filled(places, rounding.rows)

    def head(self, width: int, loss: nn.Module) -> Chooser:
        return Chooser(width, 1, loss)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        chances = (softmax(outputs[own, 0].astype(np.float64)) for own in rows.by_example())
        return [_chosen(*each) for each in zip(examples, chances, strict=True)]

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return CHOICES.scores(annotations_of(gold), annotations_of(predicted))


class MostOverlap(Rule[Choose]):
    """The option of which the largest share is also in the passage; of equals, the first."""

    def guess(self, example: Example) -> Example:
        known = self.terms(example.text)
        shares = [len(known & own) / max(len(own), 1) for own in map(self.terms, _options(example))]
        return replace(example, answers=(_options(example)[int(np.argmax(shares))],))


def _options(example: Example) -> list[str]:
    return list(dict.fromkeys(example.options or ()))


def _piece(example: Example, option: str) -> Example:
    passage, question = example.text, example.text_pair or ""
    if blank := _BLANK.search(question):
        asked = question[: blank.start()] + option + question[blank.end() :]
    elif not question and (blank := _BLANK.search(passage)):
        # Repeated as the second text, where no cut of a long passage can lose it.
        before, after = passage[: blank.start()], passage[blank.end() :]
        passage, asked = before + option + after, before[-_AROUND:] + option + after[:_AROUND]
    else:
        asked = f"{question} {option}".strip()
    return Example(passage, text_pair=asked, answers=(option,) * (option == example.answer))


def _chosen(example: Example, chances: np.ndarray) -> Example:
    options = _options(example)
    probabilities = dict(zip(options, chances.tolist(), strict=True))
    return replace(example, answers=(options[int(chances.argmax())],), probabilities=probabilities)
