from dataclasses import dataclass

import numpy as np

from duibi.layers import Alphabet

_MASKED, _RANDOM = 0.8, 0.1  # of what is chosen; the rest is kept as it is


@dataclass(frozen=True)
class Masking:
    """Each unit is chosen on its own, so the share holds however long the units or the rows are.

    With `longest_run` above 1 a unit is a run of n words, with a chance that falls as 1 / n.
    """

    share: float
    longest_run: int = 1

    def __call__(
        self, ids: np.ndarray, opens: np.ndarray, draws: np.ndarray, alphabet: Alphabet
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids that the model sees, and the places that it must predict.

        `draws` is (4, tokens), uniform. All of a unit shares the fate of its first token.
        """
        extending, choice, fate, replacement = draws
        firsts = np.flatnonzero(opens)
        if self.longest_run > 1:
            firsts = firsts[self._runs(extending[firsts], np.isin(ids[firsts], alphabet.special))]
        own = firsts.repeat(np.diff(firsts, append=len(ids)))
        places = np.flatnonzero((choice[own] < self.share) & ~np.isin(ids, alphabet.special))
        fates, seen = fate[own[places]], ids.copy()
        # The n-th token that is not special lies as many further on as there are special ones.
        ranks = (replacement[places] * (alphabet.size - len(alphabet.special))).astype(int)
        gaps = np.array(alphabet.special) - np.arange(len(alphabet.special))
        others = ranks + gaps.searchsorted(ranks, "right")
        kinds = [fates < _MASKED, fates < _MASKED + _RANDOM]
        seen[places] = np.select(kinds, [np.array(alphabet.mask), others], ids[places])
        return seen, places

    def _runs(self, draws: np.ndarray, is_mark: np.ndarray) -> list[int]:
        """The words that open a run. None reaches over a mark, and so into another row."""
        weights = np.cumsum(1 / np.arange(1, self.longest_run + 1))
        lengths = (1 + (weights / weights[-1]).searchsorted(draws)).tolist()
        openers, left = [], 0
        for number, (length, is_special) in enumerate(zip(lengths, is_mark.tolist(), strict=True)):
            if is_special or not left:
                openers.append(number)
                left = 1 if is_special else length
            left -= 1
        return openers
