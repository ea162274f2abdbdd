"""Greedy, beam and sampled decoding, which are one loop over any decoder's cache."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from duibi.layers import Alphabet, Batch, Writing

_IDLE_SHARE = 0.25  # of the rows; dropping fewer would cost more copying than it saves


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int | None
    top_p: float
    seed: int

    def draws(self, source: Batch, steps: int) -> Tensor:
        """(rows, steps). A row's follow from its own tokens, so its batch makes no difference."""
        rows = np.split(source.ids.cpu().numpy(), source.starts[1:-1].tolist())[:-1]
        draws = [np.random.default_rng([self.seed, *row]).random(steps) for row in rows]
        return torch.from_numpy(np.array(draws))

    def pick(self, scores: Tensor, draws: Tensor) -> Tensor:
        """(rows, vocabulary) -> (rows, 1)"""
        best, tokens = scores.topk(min(self.top_k or scores.shape[1], scores.shape[1]))
        chances = (best.cpu().double() / self.temperature).softmax(-1)
        totals = (chances * (chances.cumsum(-1) - chances < self.top_p)).cumsum(-1)
        places = torch.searchsorted(totals, draws[:, None] * totals[:, -1:])
        return tokens.gather(1, places.to(tokens.device))


@dataclass(frozen=True)
class Search:
    """A finished text scores its log chance over its length to the power of `length_penalty`."""

    beams: int = 1
    length_penalty: float = 1.0
    no_repeat: int | None = None  # no run of so many tokens is written twice
    sampling: Sampling | None = None

    def __call__(self, writing: Writing, source: Batch, alphabet: Alphabet, steps: int) -> Tensor:
        """(rows, steps): each row's tokens, and -1 after them."""
        count, beams, device = len(source.lengths), self.beams, source.ids.device
        draws = self.sampling.draws(source, steps) if self.sampling else None
        barred = torch.tensor(sorted({*alphabet.special, alphabet.end}), device=device)
        rows, finished = torch.arange(count, device=device), _Finished(count, steps, device)
        written = rows.new_zeros(count, beams, 0)
        totals = torch.full((count, beams), -torch.inf, device=device)
        totals[:, 0] = 0  # the beams begin alike, so only one of them may count
        for length in range(1, steps + 1):
            logits = writing.step(written[..., -1] if length > 1 else None)
            scores = self._allowed(logits[..., : alphabet.size].float().log_softmax(-1), written)
            scores.index_fill_(-1, barred if length == 1 else barred[barred != alphabet.end], -1e9)
            if self.sampling and draws is not None:
                tokens = self.sampling.pick(scores[:, 0], draws[rows.cpu(), length - 1])
                parents = torch.zeros_like(tokens)
            else:  # twice as many as the beams, since up to half of them end here
                totals, best = (totals[..., None] + scores).flatten(1).topk(2 * beams)
                parents, tokens = best // alphabet.size, best % alphabet.size
            grown = torch.cat([written.take_along_dim(parents[..., None], 1), tokens[..., None]], 2)
            ends, norms = tokens == alphabet.end, totals / length**self.length_penalty
            finished.add(rows, *(x[:, :beams] for x in (grown, norms, ends | (length == steps))))
            going = ends.to(torch.int8).argsort(stable=True)[:, :beams]
            written, totals = grown.take_along_dim(going[..., None], 1), totals.gather(1, going)
            if not len(active := finished.still_open(rows, norms.gather(1, going[:, :1]), beams)):
                break
            if beams > 1:
                writing.follow(parents.gather(1, going))
            if len(active) <= (1 - _IDLE_SHARE) * len(rows):
                rows, written, totals = rows[active], written[active], totals[active]
                writing.keep(active)
        return finished.tokens.masked_fill(finished.tokens == alphabet.end, -1)

    def _allowed(self, scores: Tensor, written: Tensor) -> Tensor:
        if not self.no_repeat or written.shape[-1] < self.no_repeat:
            return scores
        runs = written.unfold(-1, self.no_repeat, 1)  # (rows, beams, runs, tokens)
        would_repeat = (runs[..., :-1] == runs[..., -1:, 1:]).all(-1)
        return scores.scatter_add_(-1, runs[..., -1], would_repeat * -1e9)


class _Finished:
    """The best text that each row has ended so far."""

    def __init__(self, count: int, steps: int, device: torch.device) -> None:
        self.tokens = torch.full((count, steps), -1, device=device)
        self.scores = torch.full((count,), -torch.inf, device=device)
        self.counts = torch.zeros(count, dtype=torch.long, device=device)
        self.is_open = torch.ones(count, dtype=torch.bool, device=device)

    def add(self, rows: Tensor, texts: Tensor, scores: Tensor, ends: Tensor) -> None:
        score, beam = scores.masked_fill(~ends, -torch.inf).max(dim=1)
        better = ((score > self.scores[rows]) & self.is_open[rows]).nonzero()[:, 0]
        self.scores[rows[better]] = score[better]
        self.tokens[rows[better], : texts.shape[-1]] = texts[better, beam[better]]
        self.counts[rows] += ends.sum(dim=1)

    def still_open(self, rows: Tensor, leading: Tensor, beams: int) -> Tensor:
        """Places among `rows`. One closes when `beams` texts have ended and no other is ahead."""
        self.is_open[rows] &= (self.counts[rows] < beams) | (leading[:, 0] > self.scores[rows])
        return self.is_open[rows].nonzero()[:, 0]
