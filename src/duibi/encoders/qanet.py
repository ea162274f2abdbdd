"""QANet (Yu et al. 2018): convolutions and self-attention where BiDAF has LSTMs."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from duibi.encoders.attention_flow import AttentionFlow
from duibi.errors import UserError
from duibi.layers import Batch, Dropout, Encoder, Share, TokenEmbedding, attention_for
from duibi.losses import UNSEEN

_KERNEL = 5
_POSITION_SCALE = 0.2  # of the sinusoids, which would otherwise drown the tokens


class Qanet(AttentionFlow):
    """Its `layers` after the attention are one block, run so many times."""

    def __init__(
        self,
        size: int,
        embedding: PositiveInt,
        hidden: PositiveInt,
        heads: PositiveInt,
        layers: PositiveInt,
        dropout: Share,
        token_dropout: Share,
    ) -> None:
        if hidden % (2 * heads):
            raise UserError(f"model.encoder.hidden={hidden} must be a multiple of {2 * heads}.")
        reader = _Reader(
            TokenEmbedding(size, embedding, token_dropout), _Block(hidden, 4, heads, dropout)
        )
        super().__init__(reader, [_Block(hidden, 2, heads, dropout)] * layers, dropout)

    def gist(self, likeness: Tensor, in_passage: Tensor, states: Tensor, batch: Batch) -> Tensor:
        back = likeness.masked_fill(~in_passage[..., None], UNSEEN).softmax(1)
        return batch.unpad(likeness.softmax(-1) @ (back.mT @ states))


class _Block(nn.Module):
    """Depthwise separable convolutions, self-attention and a feed-forward layer, each residual."""

    def __init__(self, width: int, convolutions: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.width, self.heads, self.dropout = width, heads, Dropout(dropout)
        self.depthwise = nn.Parameter(torch.randn(convolutions, _KERNEL, width) * _KERNEL**-0.5)
        self.pointwise = nn.ModuleList(nn.Linear(width, width) for _ in range(convolutions))
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(convolutions + 2))
        for last in (*self.pointwise, self.mix, self.feed[-1]):  # so it starts near the identity
            nn.init.normal_(last.get_parameter("weight"), std=0.02)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        rates = 10_000 ** (-torch.arange(0, self.width, 2, device=states.device) / self.width)
        angles = batch.positions[:, None] * rates
        states = states + _POSITION_SCALE * torch.cat([angles.sin(), angles.cos()], dim=1)
        for kernel, linear, norm in zip(self.depthwise, self.pointwise, self.norms, strict=False):
            normed = norm(states)
            near = sum(batch.shifted(normed, n - _KERNEL // 2) * kernel[n] for n in range(_KERNEL))
            states = states + self.dropout(linear(near).relu())
        qkv = self.qkv(self.norms[-2](states)).unflatten(1, (3, self.heads, -1))
        context = attention_for(batch, self.heads)(qkv, self.dropout).flatten(1)
        states = states + self.dropout(self.mix(context))
        return states + self.dropout(self.feed(self.norms[-1](states)))


class _Reader(Encoder):
    def __init__(self, embedding: TokenEmbedding, block: _Block) -> None:
        super().__init__()
        self.embedding, self.block, self.width = embedding, block, block.width
        self.entry = nn.Sequential(
            nn.Linear(embedding.embedding_dim, block.width, bias=False), nn.LayerNorm(block.width)
        )

    def tokens(self, batch: Batch) -> Tensor:
        return self.block(self.entry(self.embedding.look_up(batch.ids)), batch)
