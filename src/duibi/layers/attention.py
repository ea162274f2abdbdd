"""Self-attention within each row of a packed batch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from duibi.layers.batch import Batch


def attend(query: Tensor, key: Tensor, value: Tensor, batch: Batch, dropout: nn.Dropout) -> Tensor:
    """All four tensors are (tokens, heads, head_dim)."""
    if query.device.type == "cpu":
        return attend_by_row(query, key, value, batch, dropout)
    if _has_flash(query):
        return attend_flash(query, key, value, batch, dropout)
    return attend_padded(query, key, value, batch, dropout)


def attend_flash(
    query: Tensor, key: Tensor, value: Tensor, batch: Batch, dropout: nn.Dropout
) -> Tensor:
    # The public varlen_attn has no dropout; the operator that it calls has.
    outputs = torch.ops.aten._flash_attention_forward(
        query,
        key,
        value,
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


@torch.autocast("cpu", enabled=False)  # in bf16 each new row length would compile a kernel
def attend_by_row(
    query: Tensor, key: Tensor, value: Tensor, batch: Batch, dropout: nn.Dropout
) -> Tensor:
    lengths = [length for length in batch.starts.diff().tolist() if length]
    # Each piece is (heads, length, head_dim).
    queries, keys, values = (
        [row.transpose(0, 1) for row in x.float().split(lengths)] for x in (query, key, value)
    )
    if not _rate(dropout):
        rows = zip(queries, keys, values, strict=True)
        contexts = [scaled_dot_product_attention(q[None], k[None], v[None])[0] for q, k, v in rows]
    else:
        # The CPU's fused kernel has no dropout, and the one behind it draws a mask for each row.
        scale = query.shape[-1] ** -0.5
        scores = [q.bmm(k.mT) * scale for q, k in zip(queries, keys, strict=True)]
        weights = dropout(torch.cat([row.softmax(-1).flatten() for row in scores]))
        by_row = zip(weights.split([row.numel() for row in scores]), scores, values, strict=True)
        contexts = [flat.view_as(row).bmm(v) for flat, row, v in by_row]
    return torch.cat([context.transpose(0, 1) for context in contexts])


def attend_padded(
    query: Tensor, key: Tensor, value: Tensor, batch: Batch, dropout: nn.Dropout
) -> Tensor:
    grid = batch.grid()
    query, key, value = (grid.pad(x).transpose(1, 2) for x in (query, key, value))
    visible = grid.mask | (grid.steps == 0)  # an empty row must see something, or it gives NaN
    context = scaled_dot_product_attention(
        query, key, value, visible[:, None, None], _rate(dropout)
    )
    return batch.unpad(context.transpose(1, 2))


def _has_flash(query: Tensor) -> bool:
    return (
        query.is_cuda
        and query.dtype == torch.bfloat16
        and query.shape[-1] % 8 == 0
        and query.shape[-1] <= 128
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(query.device)[0] >= 8
    )


def _rate(dropout: nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0
