"""transformers' BERT family, on packed tokens: its own layers and weights, attention by row."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from safetensors.torch import save_file
from torch import Tensor, nn

from duibi.data import Checkpoint
from duibi.encoders import families
from duibi.encoders.bert_layers import after_attention, attend_from_first, narrow, project
from duibi.encoders.loading import build_model, is_nezha, set_dropout, stored_weights
from duibi.encoders.stock_forward import check_encoder, stock_states, summary_places
from duibi.encoders.stock_heads import new_language_head, read_head, stock_weights
from duibi.encoders.unilm import UniLm
from duibi.errors import UserError
from duibi.layers import (
    Alphabet,
    Attend,
    Batch,
    Decoder,
    Encoding,
    LanguageHead,
    RelativeAttention,
    Share,
    Transformer,
    attention_for,
    compiled,
    mean_pool,
)

log = logging.getLogger(__name__)


class Bert(Transformer):
    """Any transformers encoder: packed if it is of BERT's family, otherwise padded.

    `dropout` replaces every dropout rate of the checkpoint; None keeps them. Without a checkpoint
    it starts at random, with `architecture` as its transformers config.
    """

    precisions = ("bf16", "fp16", "fp32")
    compilable = True
    _compiled: Callable[..., Tensor] | None = None

    def __init__(
        self,
        size: int,
        pretrained: Checkpoint | None = None,
        dropout: Share | None = None,
        architecture: dict[str, Any] | None = None,
        layers: PositiveInt | None = None,
    ) -> None:
        super().__init__()
        self.model, self.pretrained = build_model(size, pretrained, architecture, False), pretrained
        config = self.model.config
        self.width = config.hidden_size
        self.has_types = families.has_types(config)
        self.packed = config.model_type in families.PACKED and not getattr(config, "is_decoder", 0)
        self.capturable = self.packed
        self.register_buffer(
            "pools_last", torch.ones(()) if families.sums_up_last(config) else None
        )
        if not (self.packed or (pretrained and pretrained.architecture_only)):
            check_encoder(self.model)
        self.dropout = nn.Dropout(getattr(config, "hidden_dropout_prob", 0.1))
        set_dropout(self, dropout)
        self.layers = families.layers_of(self.model) if self.packed else []
        if layers:
            self.keep_layers(range(min(layers, self.sizes()["layers"])))

    def sizes(self) -> dict[str, int]:
        """Of what can be pruned."""
        if not self.packed or self.model.config.model_type == "albert":
            raise UserError(
                f"A {self.model.config.model_type}'s layers cannot be pruned or dropped. "
                "A BERT's, ERNIE's, RoBERTa's, ELECTRA's or NEZHA's can."
            )
        first = self.layers[0]
        heads = first.query.out_features // first.head_size
        return {"layers": len(self.layers), "heads": heads, "units": first.inner.out_features}

    def keep_layers(self, numbers: Iterable[int]) -> None:
        self.model.encoder.layer = nn.ModuleList(self.model.encoder.layer[n] for n in numbers)
        self.layers = families.layers_of(self.model)
        self.model.config.num_hidden_layers = len(self.layers)

    def take_shape(self, shape: dict[str, int]) -> None:
        self.keep_layers(range(shape["layers"]))
        for layer in self.layers:
            narrow(layer, torch.arange(shape["heads"]), torch.arange(shape["units"]))
        self.shape = shape

    def expect_weights(self, names: Collection[str]) -> None:
        """A model that was stored without this mark was trained on each row's first token."""
        if "pools_last" not in names:
            self.register_buffer("pools_last", None)

    def forward(self, batch: Batch) -> Encoding:
        tokens = self.tokens(batch)
        places = summary_places(batch, self.pools_last is not None)
        return Encoding(tokens, self._summarise(tokens.index_select(0, places)))

    def tokens(self, batch: Batch) -> Tensor:
        if not self.packed:
            return stock_states(self.model, batch)
        return self._packed(batch, len(self.layers))[0]

    def tokens_at(self, batch: Batch, places: Tensor) -> Tensor:
        if not self.packed:
            return self.tokens(batch).index_select(0, places)
        (states, attend), last = self._packed(batch, -1), self.layers[-1]
        context = attend(project(last, states), last.dropout).flatten(1)
        return after_attention(last, *(x.index_select(0, places) for x in (context, states)))

    def pool(self, batch: Batch) -> Tensor:
        if not self.packed or is_nezha(self.model.config):
            return self._summarise(
                self.tokens_at(batch, summary_places(batch, self.pools_last is not None))
            )
        (states, _), last = self._packed(batch, -1), self.layers[-1]
        context = attend_from_first(last, states, batch)
        return self._summarise(after_attention(last, context, batch.first(states)))

    def vectors(self, batch: Batch) -> Tensor:
        return mean_pool(self.tokens(batch), batch.grid())

    def embed(self, ids: Tensor, positions: Tensor, types: Tensor) -> Tensor:
        """(tokens,) -> (tokens, width)"""
        # A dense gradient for the whole vocabulary would cost a CPU a twentieth of its step.
        self.model.embeddings.word_embeddings.sparse = ids.is_cpu
        vectors = self.model.embeddings(
            input_ids=ids[None],
            position_ids=positions[None] + families.first_position(self.model.config),
            token_type_ids=types[None] * self.has_types,
        )
        return families.widening(self.model)(vectors[0]).float()

    def attention(self, batch: Batch) -> Attend:
        config, first = self.model.config, self.layers[0]
        if is_nezha(config):
            return RelativeAttention(batch, first.head_size, config.max_relative_position)
        return attention_for(batch, first.query.out_features // first.head_size)

    def halved(self) -> list[Tensor]:
        if self.model.config.model_type == "albert":  # a shared layer's gradient is a long sum
            return []
        linears = (m for m in self.model.modules() if self.packed and isinstance(m, nn.Linear))
        return [weight for linear in linears for weight in linear.parameters()]

    def compile_layers(self) -> None:
        self._compiled = compiled(after_attention)

    def start_head(self, name: str, head: nn.Module) -> bool:
        if self.pretrained is None or self.pretrained.architecture_only:
            return False
        stored = stored_weights(self.pretrained)
        if weights := read_head(self.model.config, name, head, stored, self.embeddings):
            head.load_state_dict(weights)
        return bool(weights)

    @property
    def embeddings(self) -> Tensor:
        return self.model.get_input_embeddings().weight

    def pooler(self, first: Tensor) -> Tensor:
        stock = getattr(self.model, "pooler", None)
        if isinstance(stock, nn.Linear):
            return stock(first).tanh()
        return stock(first[:, None]) if stock else first

    def language_head(self, must_be_trained: bool = False) -> LanguageHead:
        head = new_language_head(self.model.config, self.embeddings)
        is_new = self.pretrained and not self.pretrained.architecture_only
        if not self.start_head("words", head) and is_new:
            if must_be_trained:
                raise UserError(
                    "model.pretrained has no masked-LM head like BERT's, which a prompt needs. "
                    "Choose another."
                )
            log.info("The checkpoint has no language head like BERT's, so that starts at random")
        return head

    def decoder(self, alphabet: Alphabet) -> Decoder:
        if not self.packed or is_nezha(self.model.config):
            raise UserError(
                "This encoder cannot take a UniLM mask. For task=generate give a BERT, ERNIE, "
                "RoBERTa, ALBERT or ELECTRA, or model=bart."
            )
        return UniLm(self.language_head(), alphabet.marks.opening[0])

    def smaller(self, share: float) -> Bert:
        size, inner = self.embeddings.shape
        heads = max(1, round(share * self.model.config.num_attention_heads))
        width = heads * self.width // self.model.config.num_attention_heads
        architecture = {"model_type": "electra", "embedding_size": inner, "hidden_size": width}
        architecture |= {"intermediate_size": 4 * width, "num_attention_heads": heads}
        architecture |= {"num_hidden_layers": self.model.config.num_hidden_layers}
        small = Bert(size, architecture=architecture)
        small.model.set_input_embeddings(self.model.get_input_embeddings())
        return small

    def export(self, folder: Path, heads: Mapping[str, nn.Module]) -> None:
        config, prefix = self.model.config.to_diff_dict(), self.model.base_model_prefix
        is_tied = getattr(heads.get("words"), "decoder", None) is None
        config |= {"architectures": None, "tie_word_embeddings": is_tied}
        if is_nezha(self.model.config):
            config["model_type"] = prefix = "nezha"
        weights = self.model.state_dict(prefix=f"{prefix}.")
        for name, head in heads.items():
            weights |= stock_weights(self.model.config, name, head)
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True), "ascii")

    def _packed(self, batch: Batch, depth: int) -> tuple[Tensor, Attend]:
        """The states after `self.layers[:depth]`."""
        states = self.embed(batch.ids, batch.positions, batch.segments)  # (tokens, width)
        attend = self.attention(batch)
        finish = self._compiled if self.training and self._compiled else after_attention
        for layer in self.layers[:depth]:
            states = finish(layer, attend(project(layer, states), layer.dropout).flatten(1), states)
        return states, attend

    def _summarise(self, first: Tensor) -> Tensor:
        # The other families' stored models were trained without their poolers.
        is_pooled = self.packed and self.model.config.model_type == "bert"
        summary: Tensor = self.dropout(self.pooler(first) if is_pooled else first)
        return summary
