"""The arithmetic of transformers' BertLayer, with its own weights, on packed tokens."""

from typing import Any

import torch
from torch import Tensor, nn

from duibi.layers import Batch
from duibi.layers.attention import Attend


def attend_all(layer: Any, states: Tensor, attend: Attend) -> Tensor:
    """(tokens, width) -> (tokens, width)"""
    attention = layer.attention.self
    parts = attention.query, attention.key, attention.value  # one product for the three
    weight, bias = torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts])
    qkv = _linear(states, weight, bias).unflatten(1, (3, -1, attention.attention_head_size))
    return attend(qkv, attention.dropout).flatten(1)


def attend_from_first(layer: Any, states: Tensor, batch: Batch) -> Tensor:
    """(tokens, width) -> (rows, width), for each row's first token alone.

    With one query to a row, projecting that and the mixed states is cheaper than every token.
    """
    attention, grid = layer.attention.self, batch.grid()
    heads = -1, attention.attention_head_size
    query = attention.query(batch.first(states)).unflatten(1, heads) * attention.scaling
    key, value = attention.key, attention.value
    padded = grid.pad(states.to(query.dtype))  # (rows, length, width)
    # The key's bias adds the same to each of a query's scores, so the softmax cancels it.
    scores = torch.einsum("rhd,hdw->rhw", query, key.weight.unflatten(0, heads)) @ padded.mT
    visible = (grid.mask | (grid.steps == 0))[:, None]  # an empty row must see something
    weights = attention.dropout(scores.masked_fill(~visible, -torch.inf).softmax(-1))
    context = torch.einsum("rhw,hdw->rhd", weights @ padded, value.weight.unflatten(0, heads))
    return (context + weights.sum(-1, keepdim=True) * value.bias.unflatten(0, heads)).flatten(1)


def after_attention(layer: Any, context: Tensor, states: Tensor) -> Tensor:
    states, middle = _add_and_norm(layer.attention.output, context, states), layer.intermediate
    inner = middle.intermediate_act_fn(_linear(states, middle.dense.weight, middle.dense.bias))
    return _add_and_norm(layer.output, inner, states)


def _add_and_norm(output: Any, inputs: Tensor, states: Tensor) -> Tensor:
    change = _linear(inputs, output.dense.weight, output.dense.bias)
    return output.LayerNorm(output.dropout(change) + states)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if inputs.is_cpu:  # there the fused form fills the output with the bias first, and is slower
        return nn.functional.linear(inputs, weight).add_(bias)
    return nn.functional.linear(inputs, weight, bias)
