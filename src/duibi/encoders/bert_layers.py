"""The arithmetic of transformers' BertLayer, with its own weights, on packed tokens."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from duibi.layers import Batch


class Output(NamedTuple):
    dense: nn.Linear
    dropout: nn.Module
    norm: nn.LayerNorm


class Layer(NamedTuple):
    """The modules of a stock layer, under the same names for every family."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    head_size: int
    dropout: nn.Dropout
    attention_output: Output
    inner: nn.Linear
    activation: nn.Module
    output: Output


def joint_projection(layer: Layer) -> tuple[Tensor, Tensor]:
    """The weight and the bias of one product for queries, keys and values."""
    parts = layer.query, layer.key, layer.value
    return torch.cat([p.weight for p in parts]), torch.cat([p.bias for p in parts])


def project(layer: Layer, states: Tensor, joint: tuple[Tensor, Tensor] | None = None) -> Tensor:
    """(..., width) -> (..., 3, heads, head_size)"""
    if torch.compiler.is_exporting():  # a weight that the graph joins would not be quantized
        qkv = torch.cat([part(states) for part in (layer.query, layer.key, layer.value)], dim=-1)
    else:
        qkv = _linear(states, *joint or joint_projection(layer))
    return qkv.unflatten(-1, (3, -1, layer.head_size))


def attend_from_first(layer: Layer, states: Tensor, batch: Batch) -> Tensor:
    """(tokens, width) -> (rows, width), for each row's first token alone.

    With one query to a row, projecting that and the mixed states is cheaper than every token.
    """
    grid, heads, key, value = batch.grid(), (-1, layer.head_size), layer.key, layer.value
    query = layer.query(batch.first(states)).unflatten(1, heads) * layer.head_size**-0.5
    padded = grid.pad(states.to(query.dtype))  # (rows, length, width)
    # The key's bias adds the same to each of a query's scores, so the softmax cancels it.
    scores = torch.einsum("rhd,hdw->rhw", query, key.weight.unflatten(0, heads)) @ padded.mT
    weights = layer.dropout(scores.masked_fill(~grid.visible[:, None], -torch.inf).softmax(-1))
    context = torch.einsum("rhw,hdw->rhd", weights @ padded, value.weight.unflatten(0, heads))
    return (context + weights.sum(-1, keepdim=True) * value.bias.unflatten(0, heads)).flatten(1)


def after_attention(layer: Layer, context: Tensor, states: Tensor) -> Tensor:
    states = _add_and_norm(layer.attention_output, context, states)
    inner = layer.activation(_linear(states, layer.inner.weight, layer.inner.bias))
    return _add_and_norm(layer.output, inner, states)


def narrow(layer: Layer, heads: Tensor, units: Tensor) -> None:
    """Leaves it only these attention heads and feed-forward units."""
    channels = heads[:, None] * layer.head_size + torch.arange(layer.head_size, device=heads.device)
    for makers, reader, kept in (
        ((layer.query, layer.key, layer.value), layer.attention_output.dense, channels.flatten()),
        ((layer.inner,), layer.output.dense, units),
    ):
        for linear in makers:
            linear.weight, linear.bias = (
                nn.Parameter(w.data[kept]) for w in (linear.weight, linear.bias)
            )
            linear.out_features = len(kept)
        reader.weight, reader.in_features = nn.Parameter(reader.weight.data[:, kept]), len(kept)


def _add_and_norm(output: Output, inputs: Tensor, states: Tensor) -> Tensor:
    change = _linear(inputs, output.dense.weight, output.dense.bias)
    return output.norm(output.dropout(change) + states)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if inputs.is_cpu:  # there the fused form fills the output with the bias first, and is slower
        return nn.functional.linear(inputs, weight).add_(bias)
    return nn.functional.linear(inputs, weight, bias)
