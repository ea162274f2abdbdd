"""ROUGE and BLEU, by character for Chinese and by word for the rest."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import regex
from rapidfuzz.distance import LCSseq
from scipy import sparse

from duibi.metrics.scorer import Scorer, ratio

type Texts = Sequence[str]

_ROUGES, _ORDERS = ["rouge_l", "rouge_1", "rouge_2"], 4
_TOKEN = regex.compile(r"\p{Han}|[[\p{L}\p{M}\p{N}]--\p{Han}]+", regex.VERSION1)


class TextScorer(Scorer):
    """ROUGE, as each row's F score against its best reference, and BLEU over all the rows."""

    @property
    def names(self) -> list[str]:
        return [*_ROUGES, "bleu"]

    def counts(self, gold: Sequence[Texts], predicted: Sequence[Texts]) -> sparse.csr_array:
        """The ROUGEs, 1, the two lengths, and for each order BLEU's matches and then its totals."""
        rows = []
        for wanted, given in zip(gold, map("".join, predicted), strict=True):
            best = map(max, zip(*(_rouges(each, given) for each in wanted), strict=True))
            bleu = _sacrebleu().sentence_score(given, wanted)
            rows.append([*best, 1, bleu.sys_len, bleu.ref_len, *bleu.counts, *bleu.totals])
        return sparse.csr_array(np.array(rows, dtype=float))

    def reduce(self, totals: np.ndarray) -> dict[str, np.ndarray]:
        *rouges, rows, length, wanted = np.moveaxis(totals[..., : -2 * _ORDERS], -1, 0)
        matches, grams = np.split(totals[..., -2 * _ORDERS :], 2, axis=-1)
        # As in sacreBLEU, the orders without a match count for a half, a quarter and so on.
        smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
        precision = (ratio(smoothed, grams) * (grams > 0)).prod(axis=-1) ** (1 / _ORDERS)
        brevity = np.exp(np.minimum(1 - ratio(wanted, length), 0))
        means = {name: ratio(total, rows) for name, total in zip(_ROUGES, rouges, strict=True)}
        return means | {"bleu": precision * brevity * matches.any(axis=-1)}

    def columns(self, name: str) -> np.ndarray:
        if name in _ROUGES:
            return np.array([_ROUGES.index(name)])
        return len(_ROUGES) + 1 + np.arange(2 + 2 * _ORDERS)


def _rouges(gold: str, predicted: str) -> list[float]:
    """ROUGE-L, ROUGE-1 and ROUGE-2 of one pair. Punctuation and case do not count."""
    wanted, given = (
        _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()) for text in (gold, predicted)
    )
    scores = [2 * LCSseq.similarity(wanted, given) / max(len(wanted) + len(given), 1)]
    for n in (1, 2):
        a, b = (Counter(zip(*(x[i:] for i in range(n)), strict=False)) for x in (wanted, given))
        scores.append(2 * (a & b).total() / max(a.total() + b.total(), 1))
    return scores


@cache
def _sacrebleu() -> Any:
    from sacrebleu.metrics.bleu import BLEU  # no other task needs it

    return BLEU(tokenize="zh", effective_order=True)  # only its counts are read


OUTPUTS = TextScorer()
