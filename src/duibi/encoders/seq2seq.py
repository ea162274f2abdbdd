"""transformers' encoder-decoder models, such as BART and T5, run padded."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn

from duibi.data import Checkpoint
from duibi.encoders.loading import build_model, set_dropout
from duibi.encoders.stock_forward import padded_inputs
from duibi.layers import Alphabet, Batch, Decoder, Encoder, Encoding, Share, Writing, mean_pool


class Seq2Seq(Encoder):
    """It holds both halves' weights. Its settings are those of `Bert`."""

    precisions = ("bf16", "fp32")  # T5 overflows in fp16

    def __init__(
        self,
        size: int,
        pretrained: Checkpoint | None = None,
        dropout: Share | None = None,
        architecture: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.model = build_model(size, pretrained, architecture, writes=True)
        self.width = self.model.config.hidden_size
        set_dropout(self, dropout)

    def expect_weights(self, names: Collection[str]) -> None:
        """transformers leaves untied what a checkpoint stores apart, whatever its config says."""
        embeddings = self.model.get_encoder().get_input_embeddings().weight
        named = self.named_parameters(remove_duplicate=False)
        tied = [name for name, weight in named if weight is embeddings and name in names]
        # What was not stored is still tied to the encoder's embeddings, or else the decoder's.
        for name in sorted(tied, key=lambda name: ("embed_tokens" in name, name))[:-1]:
            owner = self.get_submodule(name.removesuffix(".weight"))
            owner.weight = nn.Parameter(torch.empty_like(embeddings))

    def forward(self, batch: Batch) -> Encoding:
        tokens = batch.tight().unpad(self.read(batch)[0])
        return Encoding(tokens, mean_pool(tokens, batch.grid()))

    def read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The padded states, and their mask."""
        inputs = padded_inputs(batch, self.model.config)
        return self.model.get_encoder()(**inputs).last_hidden_state, inputs["attention_mask"]

    def decoder(self, alphabet: Alphabet) -> Decoder:
        config = self.model.config
        start = getattr(config, "decoder_start_token_id", None)
        return _Decoder([config.pad_token_id if start is None else start, *alphabet.marks.opening])


class _Decoder(Decoder):
    def __init__(self, opening: list[int]) -> None:
        super().__init__()
        self.opening = opening

    def forward(self, encoder: Seq2Seq, source: Batch, target: Batch) -> Tensor:
        (states, mask), target = encoder.read(source), target.tight()
        inputs = torch.cat([self.opened(mask), target.grid().pad(target.ids)[:, :-1]], dim=1)
        output = encoder.model(
            encoder_outputs=(states,),
            attention_mask=mask,
            decoder_input_ids=inputs,
            use_cache=False,
        )
        return target.unpad(output.logits[:, len(self.opening) - 1 :])

    def begin(self, encoder: Seq2Seq, source: Batch, beams: int, steps: int) -> Writing:
        states, mask = encoder.read(source)
        return _Writing(encoder.model, states, mask, self.opened(mask), beams)

    def opened(self, mask: Tensor) -> Tensor:
        return mask.new_tensor(self.opening).expand(len(mask), -1)


class _Writing(Writing):
    def __init__(self, model: Any, states: Tensor, mask: Tensor, first: Tensor, beams: int) -> None:
        self.model, self.states, self.mask, self.beams = model, states, mask, beams
        self.first = first
        self.cache: Any = None

    def step(self, tokens: Tensor | None) -> Tensor:
        ids = self.first if tokens is None else tokens.reshape(-1, 1)
        # The source's ids and mask, the target's ids and mask, the encoder's output, the cache.
        inputs = None, self.mask, ids, None, (self.states,), self.cache
        logits, self.cache = self.model(*inputs, use_cache=True)[:2]
        logits = logits[:, -1]
        if tokens is None:  # the beams are still alike, so a row's source is projected only once
            each = torch.arange(len(logits), device=logits.device).repeat_interleave(self.beams)
            logits = logits[each]
            self._select(each)
        return logits.unflatten(0, (-1, self.beams))

    def follow(self, parents: Tensor) -> None:
        firsts = torch.arange(len(parents), device=parents.device)[:, None] * self.beams
        self.cache.self_attention_cache.reorder_cache((firsts + parents).flatten())

    def keep(self, rows: Tensor) -> None:
        beams = torch.arange(self.beams, device=rows.device)
        self._select((rows[:, None] * self.beams + beams).flatten())

    def _select(self, beams: Tensor) -> None:
        self.states, self.mask = self.states[beams], self.mask[beams]
        self.cache.reorder_cache(beams)
