"""Drops the layers, heads and feed-forward units that the loss depends on least.

A part's importance is the slope of the loss in a gate on its output (Michel et al. 2019).
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from duibi.encoders import Bert
from duibi.encoders.bert_layers import narrow
from duibi.errors import UserError
from duibi.tasks import Rows
from duibi.training.model import Model

_BATCHES, _ROWS = 32, 8  # small, since slopes of opposite sign cancel within a batch


def kept_sizes(encoder: Any, wanted: Mapping[str, float | None]) -> dict[str, int]:
    sizes = encoder.sizes()
    for name, amount in wanted.items():
        if amount and (amount > sizes[name] or (amount > 1 and amount % 1)):
            raise UserError(
                f"prune.{name}={amount:g} is not allowed: the teacher has {sizes[name]:,}. "
                "Give how many to keep, or below 1 their share."
            )
        if amount:
            sizes[name] = int(amount) if amount >= 1 else max(1, round(amount * sizes[name]))
    return sizes


def prune(model: Model, rows: Rows, wanted: Mapping[str, float | None]) -> None:
    """Prunes the model. All layers keep equal sizes, so that a step has few shapes."""
    encoder, rounding = model.network.encoder, model.hardware.rounding(_ROWS)
    assert isinstance(encoder, Bert)
    sizes, sample = kept_sizes(encoder, wanted), np.random.default_rng(0).permutation(len(rows))
    batches = [
        model.hardware.place(model.task.batch(rows, sample[start : start + _ROWS], rounding))
        for start in range(0, min(len(rows), _BATCHES * _ROWS), _ROWS)
    ]
    if sizes["layers"] < len(encoder.layers):
        pairs = zip(*_slopes(model, encoder, batches), strict=True)
        whole = [sum(each.sum(dim=1).abs().sum() for each in pair) for pair in pairs]
        encoder.keep_layers(_largest(torch.tensor(whole), sizes["layers"]).tolist())
    if sizes != encoder.sizes():
        for layer, channels, units in zip(
            encoder.layers, *_slopes(model, encoder, batches), strict=True
        ):
            heads = channels.unflatten(1, (-1, layer.head_size)).sum(dim=2).abs().sum(dim=0)
            narrow(
                layer,
                _largest(heads, sizes["heads"]),
                _largest(units.abs().sum(dim=0), sizes["units"]),
            )
    encoder.shape = sizes


def _slopes(
    model: Model, encoder: Bert, batches: Sequence[Any]
) -> tuple[list[Tensor], list[Tensor]]:
    """For each layer, (batches, inputs): of the attention's output, and of the feed-forward's."""
    outputs = (each for layer in encoder.layers for each in (layer.attention_output, layer.output))
    weights, network, found = [output.dense.weight for output in outputs], model.network.eval(), []
    for module in network.modules():
        if isinstance(module, torch.nn.LSTM):  # cuDNN has no backward pass for one in eval mode
            module.train()
    for batch, targets in batches:
        with model.hardware.autocast():
            scores = network(batch)
        gradients = torch.autograd.grad(network.head.cost(scores, targets, batch), weights)
        found.append([(w.detach() * g).sum(dim=0) for w, g in zip(weights, gradients, strict=True)])
    stacked = [torch.stack(each) for each in zip(*found, strict=True)]
    return stacked[::2], stacked[1::2]


def _largest(scores: Tensor, count: int) -> Tensor:
    return scores.argsort(descending=True, stable=True)[:count].sort().values
