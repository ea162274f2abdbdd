"""Self-attention within each row of a packed batch."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from duibi.layers.batch import Batch
from duibi.layers.grouped_attention import GroupedAttention

# From queries, keys and values, (tokens, 3, heads, head_dim), to (tokens, heads, head_dim).
type Attend = Callable[[Tensor, nn.Dropout], Tensor]


def attention_for(batch: Batch, heads: int) -> Attend:
    """One serves every layer."""
    if batch.ids.is_cpu and not torch.compiler.is_exporting():
        return GroupedAttention(batch, heads)
    return partial(_attend_on_device, batch)


def _attend_on_device(batch: Batch, qkv: Tensor, dropout: nn.Dropout) -> Tensor:
    return (attend_flash if has_flash(qkv) else attend_padded)(batch, qkv, dropout)


def attend_flash(batch: Batch, qkv: Tensor, dropout: nn.Dropout) -> Tensor:
    # The public varlen_attn has no dropout; the operator that it calls has.
    outputs = torch.ops.aten._flash_attention_forward(
        *qkv.unbind(1),
        cum_seq_q=batch.starts,
        cum_seq_k=batch.starts,
        max_q=batch.reach,
        max_k=batch.reach,
        dropout_p=_rate(dropout),
        is_causal=False,
        return_debug_mask=False,
    )
    context: Tensor = outputs[0]
    return context


def attend_padded(batch: Batch, qkv: Tensor, dropout: nn.Dropout) -> Tensor:
    grid = batch.grid()
    query, key, value = (x.transpose(1, 2) for x in grid.pad(qkv).unbind(2))
    context = scaled_dot_product_attention(
        query, key, value, grid.visible[:, None, None], _rate(dropout)
    )
    return batch.unpad(context.transpose(1, 2))


def has_flash(qkv: Tensor) -> bool:
    return (
        qkv.is_cuda
        and qkv.dtype in (torch.bfloat16, torch.float16)
        and qkv.shape[-1] % 8 == 0
        and qkv.shape[-1] <= 128
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(qkv.device)[0] >= 8
    )


def _rate(dropout: nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0
