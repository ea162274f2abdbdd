"""A sentence VAE (Bowman et al. 2016): the text is written from one latent vector alone."""

from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from duibi.encoders.lstm import Lstm
from duibi.layers import Alphabet, Batch, Decoder, Encoder, Encoding, Share, TokenEmbedding, Writing


class Vae(Encoder):
    """The KL term's weight rises from 0 to 1 over the share `anneal` of the steps.

    Each latent dimension holds `free_nats` for nothing, or the decoder would learn to do without.
    """

    capturable = True
    kl_weight: Tensor

    def __init__(
        self,
        size: int,
        embedding: PositiveInt,
        hidden: PositiveInt,
        latent: PositiveInt,
        anneal: Annotated[float, Field(ge=0, le=1)],
        free_nats: NonNegativeFloat,
        dropout: Share,
        token_dropout: Share,
    ) -> None:
        super().__init__()
        self.reader = Lstm(size, embedding, hidden, 1, dropout, 0)
        self.posterior, self.width = nn.Linear(2 * hidden, 2 * latent), latent
        self.anneal, self.free_nats, self.token_dropout = anneal, free_nats, token_dropout
        self.register_buffer("kl_weight", torch.zeros(()), persistent=False)

    def expect_pairs(self) -> None:
        self.reader.expect_pairs()

    def advance(self, share: float) -> None:
        self.kl_weight.fill_(min(share / self.anneal, 1) if self.anneal else 1)

    def forward(self, batch: Batch) -> Encoding:
        mean, log_variance = self.posterior(self.reader.pool(batch)).chunk(2, dim=1)
        if not self.training:
            return Encoding(None, mean)
        is_real = (batch.lengths > 0)[:, None]
        nats = ((mean.square() + log_variance.exp() - log_variance - 1) / 2 * is_real).sum(dim=0)
        # For each token, as the task's own loss is.
        self._kl = nats.maximum(self.free_nats * is_real.sum()).sum() / batch.lengths.sum()
        return Encoding(None, mean + torch.randn_like(mean) * (log_variance / 2).exp())

    def extra_loss(self) -> Tensor:
        kl = self._kl
        del self._kl
        return self.kl_weight * kl

    def decoder(self, alphabet: Alphabet) -> Decoder:
        return LatentDecoder(self.width, self.reader.width, alphabet, self.token_dropout)


class LatentDecoder(Decoder):
    """The latent vector sets the LSTM's first state, and is read again with every token."""

    def __init__(self, latent: int, width: int, alphabet: Alphabet, token_dropout: float) -> None:
        super().__init__()
        self.start = alphabet.end
        self.embedding = TokenEmbedding(alphabet.size, width, token_dropout)
        self.bridge = nn.Linear(latent, width)
        self.lstm = nn.LSTM(width + latent, width, batch_first=True)
        self.bias = nn.Parameter(torch.zeros(alphabet.size))

    def forward(self, encoder: Any, source: Batch, target: Batch) -> Tensor:
        latents, inputs = encoder.pool(source), self.embedding.look_up(target.previous(self.start))
        states, _ = self.run(target.grid().pad(inputs), latents, None)
        return self.logits(target.unpad(states))

    def begin(self, encoder: Any, source: Batch, beams: int, steps: int) -> Writing:
        return LatentWriting(self, encoder.pool(source), beams)

    def run(self, inputs: Tensor, latents: Tensor, state: Any) -> tuple[Tensor, Any]:
        """`inputs` are (rows, length, width)."""
        first = self.bridge(latents)[None]
        repeated = latents[:, None].expand(-1, inputs.shape[1], -1)
        return self.lstm(torch.cat([inputs, repeated], dim=2), state or (first.tanh(), first))

    def logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.embedding.weight, self.bias)


class LatentWriting(Writing):
    def __init__(self, decoder: LatentDecoder, latents: Tensor, beams: int) -> None:
        self.decoder, self.latents = decoder, latents[:, None].expand(-1, beams, -1)
        self.state = latents.new_zeros(2, len(latents), beams, 0)

    def step(self, tokens: Tensor | None) -> Tensor:
        decoder, shape, state = self.decoder, self.latents.shape[:2], None
        if tokens is None:
            tokens = torch.full(shape, decoder.start, device=self.latents.device)
        else:
            state = tuple(self.state.reshape(2, 1, shape.numel(), -1))
        inputs = decoder.embedding(tokens.reshape(-1, 1))
        _, state = decoder.run(inputs, self.latents.flatten(0, 1), state)
        self.state = torch.stack(state).view(2, *shape, -1)
        return decoder.logits(self.state[0])

    def follow(self, parents: Tensor) -> None:
        self.state = self.state.take_along_dim(parents[None, :, :, None], dim=2)

    def keep(self, rows: Tensor) -> None:
        self.state, self.latents = self.state[:, rows], self.latents[rows]
