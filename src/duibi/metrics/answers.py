"""Scores that are a mean over the questions. EM and F1 are those of CMRC 2018."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher

import numpy as np
from scipy import sparse

from duibi.metrics.scorer import MeansScorer

type Answers = Sequence[str]

RETRIEVAL_RECALL = "retrieval_recall"  # no model's doing, so it is reported and not compared

_IGNORED = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
_CHINESE = re.compile("([\u4e00-\u9fa5])")


class AnswerScorer(MeansScorer):
    """Each measure compares one gold answer with the predicted one; the best gold one counts."""

    def __init__(self, measures: Mapping[str, Callable[[str, str], float]]) -> None:
        self.measures = measures

    @property
    def names(self) -> list[str]:
        return list(self.measures)

    def counts(self, gold: Sequence[Answers], predicted: Sequence[Answers]) -> sparse.csr_array:
        rows = [[*self._measure(*row), 1] for row in zip(gold, predicted, strict=True)]
        return sparse.csr_array(np.array(rows, dtype=float))

    def swing(self, name: str, totals: np.ndarray) -> float:
        return float(1 / (totals[-1] + 1))

    def _measure(self, wanted: Answers, given: Answers) -> list[float]:
        if not (wanted and given):  # to give none is right only where there is none
            return [float(not wanted and not given)] * len(self.measures)
        return [
            max(measure(each, given[0]) for each in wanted) for measure in self.measures.values()
        ]


def exact_match(gold: str, predicted: str) -> float:
    return float(_bare(gold) == _bare(predicted))


def overlap_f1(gold: str, predicted: str) -> float:
    """The F1 of the longest run of tokens that the two answers share."""
    wanted, given = _tokens(gold), _tokens(predicted)
    shared = SequenceMatcher(None, wanted, given, autojunk=False).find_longest_match().size
    return 2 * shared / (len(wanted) + len(given)) if shared else 0.0


def _bare(answer: str) -> str:
    return answer.lower().strip().translate(_IGNORED)


def _tokens(answer: str) -> list[str]:
    """Each Chinese character, and the words of whatever lies between them."""
    pieces = filter(None, _CHINESE.split(_bare(answer)))
    return [
        token
        for piece in pieces
        for token in ([piece] if _CHINESE.match(piece) or piece.isdigit() else _words(piece))
    ]


def _words(text: str) -> list[str]:
    from nltk import word_tokenize  # slow to import, and the other tasks have no use for it

    return word_tokenize(text, preserve_line=True)  # splitting sentences would need a download


ANSWERS = AnswerScorer({"f1": overlap_f1, "em": exact_match})
CHOICES = AnswerScorer({"accuracy": lambda gold, predicted: float(gold == predicted)})
