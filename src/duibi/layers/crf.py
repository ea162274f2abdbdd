"""A linear-chain CRF, in which some transitions may be forbidden.

The sum over all paths is a product of matrices of chances, rescaled as it goes. Scores are bounded
so that it cannot underflow: a tag more than `_RANGE` below a token's best counts as that far.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

_RANGE = 40.0
_STEPS_UNSCALED = 4
_PEAK = 2.0**50
_MOST_CELLS = 2**25  # of all the matrices that are multiplied pairwise


class Crf(nn.Module):
    """`allowed` is (tags + 1, tags + 1), from and to, and its last place is the row's edge.

    Scores are (rows, width, tags); `mask` is (rows, width), True at real tokens.
    """

    allowed: Tensor

    def __init__(self, allowed: Tensor, is_learnt: bool = True) -> None:
        super().__init__()
        self.register_buffer("allowed", allowed, persistent=False)
        self.transitions = nn.Parameter(torch.zeros(allowed.shape), requires_grad=is_learnt)

    def forward(self, scores: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """(rows,): the negative log-likelihood of each row's tags, and 0 for an empty row."""
        scores = _bounded(scores - scores.detach().amax(-1, keepdim=True), _RANGE)
        moves = _bounded(self.transitions, _RANGE / 2)
        return (
            _log_total(scores, moves, self.allowed, mask) - _path(scores, moves, tags, mask)
        ) * mask[:, 0]

    def best_tags(self, scores: Tensor, mask: Tensor) -> Tensor:
        """(rows, width), by Viterbi's algorithm."""
        moves = self.transitions.masked_fill(~self.allowed, -torch.inf)
        best, pointers = moves[-1, :-1] + scores[:, 0], []
        into = moves[:-1, :-1].T.contiguous()
        staying = torch.arange(best.shape[1], device=best.device)
        for score, is_real in zip(scores.unbind(1)[1:], mask[:, 1:, None].unbind(1), strict=True):
            reached, origins = (best[:, None] + into).max(-1)
            best = torch.where(is_real, reached + score, best)
            pointers.append(torch.where(is_real, origins, staying))
        path = [(best + moves[:-1, -1]).argmax(-1, keepdim=True)]
        for origins in reversed(pointers):
            path.append(origins.gather(1, path[-1]))
        return torch.cat(path[::-1], dim=1)


def _bounded(values: Tensor, bound: float) -> Tensor:
    """The gradient ignores the bound, so that a right tag can still rise from far below."""
    return values.detach().clamp(-bound, bound) + (values - values.detach())


def _path(scores: Tensor, moves: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
    edge = len(moves) - 1
    walk = nn.functional.pad(tags.masked_fill(~mask, edge), (1, 1), value=edge)
    # Products with one-hot rows, since the gradient of a look-up is slow to sum in a fixed order.
    hot = (walk[..., None] == torch.arange(edge + 1, device=tags.device)).to(scores.dtype)
    counted = nn.functional.pad(mask, (1, 0), value=True)
    taken = ((hot[:, :-1] @ moves) * hot[:, 1:]).sum(-1) * counted
    return taken.sum(1) + (scores * hot[:, 1:-1, :-1]).sum((1, 2))


def _log_total(scores: Tensor, moves: Tensor, allowed: Tensor, mask: Tensor) -> Tensor:
    place, dtype, multiply = scores.device, torch.float32, multiply_pairwise
    if scores.is_cpu or scores.numel() * scores.shape[-1] > _MOST_CELLS:
        dtype, multiply = torch.float64, multiply_in_turn
        place = torch.device("cpu") if scores.is_mps else place  # MPS has no float64
    chances, moving = (x.to(place).to(dtype).exp() for x in (scores, moves))
    moving, mask = moving * allowed.to(place), mask.to(place)
    last, log_scale = multiply(
        moving[-1, :-1] * chances[:, 0], moving[:-1, :-1], chances[:, 1:], mask[:, 1:]
    )
    return ((last * moving[:-1, -1]).sum(-1).log() + log_scale).to(scores.dtype).to(scores.device)


def multiply_pairwise(
    first: Tensor, moves: Tensor, chances: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """log(width) large products, which suits a GPU. Gives (rows, tags), and its log scale.

    They are in float32, since most cards run float64 at least 32 times slower. Each matrix is
    held between 1 / _PEAK and _PEAK, so that a product can neither overflow nor vanish.
    """
    identity = _PEAK * torch.eye(len(moves), dtype=moves.dtype, device=moves.device)
    steps = torch.where(mask[..., None, None], _PEAK * moves * chances[:, :, None], identity)
    steps = torch.cat([torch.diag_embed(_PEAK * first)[:, None], steps], dim=1)
    steps, scale = _rescaled(steps)  # (rows, width, tags, tags)
    scales = [scale]
    while (count := steps.shape[1]) > 1:
        pairs, odd = steps.split([count - count % 2, count % 2], dim=1)
        left, right = pairs.unflatten(1, (-1, 2)).unbind(2)
        products, scale = _rescaled(left @ right)
        steps = torch.cat([products, odd], dim=1)
        scales.append(scale / _PEAK)
    return steps[:, 0].sum(1), torch.cat(scales, dim=1).log().sum((1, 2, 3)) - math.log(_PEAK)


def _rescaled(matrices: Tensor) -> tuple[Tensor, Tensor]:
    scale = matrices.detach().amax((2, 3), keepdim=True) / _PEAK
    return matrices / scale + 1 / _PEAK, scale


def multiply_in_turn(
    first: Tensor, moves: Tensor, chances: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """A vector times each matrix in turn, which is `tags` times less work."""
    is_real = nn.functional.pad(mask, (1, 0), value=True)
    is_last = is_real & ~nn.functional.pad(mask, (0, 1), value=False)
    vectors, scales = _InTurn.apply(first, moves, chances.transpose(0, 1))
    return (vectors * is_last.T[..., None]).sum(0), (scales[..., 0].log() * is_real.T).sum(0)


class _InTurn(torch.autograd.Function):
    """Gives each position's vector and scale. Autograd's bookkeeping would outweigh the work."""

    @staticmethod
    def forward(
        context: Any, first: Tensor, moves: Tensor, chances: Tensor
    ) -> tuple[Tensor, Tensor]:
        vectors = torch.cat([first[None], chances])  # (width, rows, tags)
        scales, each = torch.ones_like(vectors[..., :1]), vectors.unbind()
        for number, (before, vector) in enumerate(pairwise(each), 1):
            vector.mul_(before @ moves)
            if number % _STEPS_UNSCALED == 0:
                vector.div_(torch.amax(vector, 1, keepdim=True, out=scales[number]))
        context.save_for_backward(vectors, scales, moves, chances)
        context.mark_non_differentiable(scales)
        return vectors, scales

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vectors, scales, moves, chances = context.saved_tensors
        totals, factors, back = gradients[0].contiguous().clone(), chances / scales[1:], moves.T
        for (before, total), factor in reversed(
            [*zip(pairwise(totals.unbind()), factors, strict=True)]
        ):
            before.addmm_(total * factor, back)
        of_moves = vectors[:-1].flatten(0, 1).T @ (totals[1:] * factors).flatten(0, 1)
        return totals[0], of_moves, totals[1:] / scales[1:] * (vectors[:-1] @ moves)
