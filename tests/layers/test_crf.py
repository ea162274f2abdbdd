from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch.autograd.graph import saved_tensors_hooks

from duibi.layers import Crf
from duibi.tasks.tagging_heads import as_tags, legal_moves, of_tags


@pytest.fixture(params=["in turn", "pairwise"])
def crf(request, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", request.param == "in turn", raising=False)
    torch.manual_seed(0)
    made = Crf(legal_moves(2))
    torch.nn.init.normal_(made.transitions)
    return made


def paths(crf, scores):
    """Every legal one, with its score."""
    for tags in product(range(9), repeat=len(scores)):
        if all(crf.allowed[move] for move in pairwise([9, *tags, 9])):
            moves = sum(crf.transitions[move] for move in pairwise([9, *tags, 9]))
            yield tags, moves + scores[range(len(tags)), tags].sum()


def test_the_likelihood_its_gradient_and_the_best_path_equal_brute_force(crf):
    lengths, scores = torch.tensor([4, 1, 0, 3, 2]), (3 * torch.randn(5, 6, 9)).requires_grad_()
    mask, tags, losses = torch.arange(6) < lengths[:, None], torch.zeros(5, 6).long(), []
    best = crf.best_tags(scores, mask)
    for row, length in enumerate(lengths.tolist()):
        every = dict(paths(crf, scores[row, :length])) if length else {(): torch.zeros(())}
        gold = list(every)[len(every) // 2]
        tags[row, :length] = torch.tensor(gold)
        losses.append(torch.stack(list(every.values())).logsumexp(0) - every[gold])
        assert tuple(best[row, :length].tolist()) == max(every, key=every.get)
    found, expected = crf(scores, tags, mask), torch.stack(losses)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(x.sum(), [scores, crf.transitions]) for x in (found, expected))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("size", [30.0, 1e4, 1e30])
def test_it_stays_finite_and_legal_at_512_positions_with_extreme_scores(crf, size):
    scores = size * torch.randn(3, 512, 9)
    scores[0] = -size
    scores[0, :, 1] = size  # every token wants to open an entity, and none to close one
    crf.transitions.data *= min(size, 1e4)
    mask = torch.ones(3, 512, dtype=torch.bool)
    loss = crf(scores.requires_grad_(), torch.zeros(3, 512).long(), mask)
    loss.sum().backward()
    assert all(each.isfinite().all() for each in (loss, scores.grad, crf.transitions.grad))
    assert (loss >= 0).all()
    assert scores.grad[0, :, 0].sum() < 0
    for path in crf.best_tags(scores, mask).tolist():
        assert all(crf.allowed[move] for move in pairwise([9, *path, 9]))


@pytest.mark.parametrize("size", [1.0, 5.0, 10.0])
def test_a_gpu_multiplies_in_float32_and_agrees_with_float64(monkeypatch, size):
    torch.manual_seed(0)
    crf, scores = Crf(legal_moves(7)), (size * torch.randn(4, 300, 29)).requires_grad_()
    torch.nn.init.normal_(crf.transitions)
    mask = torch.arange(300) < torch.tensor([[300], [171], [2], [0]])

    def loss_and_gradients():
        loss = crf(scores, crf.best_tags(scores, mask), mask)
        return loss, *torch.autograd.grad(loss.sum(), [scores, crf.transitions])

    exact, saved = loss_and_gradients(), set()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    with saved_tensors_hooks(lambda tensor: saved.add(tensor.dtype) or tensor, lambda x: x):
        found = loss_and_gradients()
    assert torch.float32 in saved
    assert torch.float64 not in saved
    torch.testing.assert_close(found, exact, atol=1e-3, rtol=1e-4)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3), st.integers(0, 1)), max_size=6))
def test_entities_become_legal_tags_and_come_back(shapes):
    entities, end = [], 0
    for gap, more, kind in shapes:
        entities.append([end + gap, end + gap + more, kind])
        end += gap + more + 1
    tags = as_tags(np.array(entities, int).reshape(-1, 3), end + 1)
    assert all(legal_moves(2)[move] for move in pairwise([9, *tags, 9]))
    assert of_tags(tags).tolist() == entities
