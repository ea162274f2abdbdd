"""transformers' BERT, run on packed tokens: its own layers and weights, with attention by row."""

import copy
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from pydantic import Field
from torch import Tensor, nn

from duibi.data import Checkpoint
from duibi.encoders.bert_layers import after_attention, attend_all, attend_from_first
from duibi.errors import UserError
from duibi.layers import Batch, Dropout, Encoder, Encoding, attention_for, compiled

# A config can name remote code, or an attention kernel to fetch; neither is followed.
_LOADING: dict[str, Any] = {
    "trust_remote_code": False,
    "attn_implementation": "eager",
    "dtype": torch.float32,
}


class _Original(NamedTuple):
    model: Any
    lacks_pooler: bool
    heads: dict[str, dict[str, Tensor]]


_originals: WeakKeyDictionary[Checkpoint, _Original] = WeakKeyDictionary()


class Bert(Encoder):
    """Any transformers encoder: packed if it is a BERT, otherwise padded.

    `dropout` replaces every dropout rate of the checkpoint; None keeps them.
    """

    precisions = ("bf16", "fp16", "fp32")
    compilable = True
    _compiled: Callable[..., Tensor] | None = None

    def __init__(
        self,
        size: int,
        pretrained: Checkpoint,
        dropout: Annotated[float, Field(ge=0, lt=1)] | None,
    ) -> None:
        super().__init__()
        is_bare = pretrained.architecture_only
        self.model = _architecture(pretrained) if is_bare else _copy(pretrained)
        self._stock_heads = {} if is_bare else _originals[pretrained].heads
        config = self.model.config
        if size > config.vocab_size:
            raise UserError(
                f"model.pretrained: the tokenizer in {pretrained.folder} has {size:,} tokens and "
                f"the model {config.vocab_size:,}. Use the tokenizer that it was trained with."
            )
        self.width = config.hidden_size
        self.has_types = getattr(config, "type_vocab_size", 0) > 1
        self.capturable = self.packed = config.model_type == "bert" and not config.is_decoder
        self.dropout = nn.Dropout(getattr(config, "hidden_dropout_prob", 0.1))
        for name, module in list(self.named_modules()):
            if isinstance(module, nn.Dropout):
                self.set_submodule(name, Dropout(module.p if dropout is None else dropout))

    def forward(self, batch: Batch) -> Encoding:
        tokens = self.tokens(batch)
        return Encoding(tokens, self._summarise(batch.first(tokens)))

    def tokens(self, batch: Batch) -> Tensor:
        return self._packed(batch) if self.packed else self._padded(batch)

    def stock_head(self, name: str) -> dict[str, Tensor] | None:
        return self._stock_heads.get(name)

    def pool(self, batch: Batch) -> Tensor:
        if self.packed:
            return self._summarise(self._packed(batch, first_only=True))
        return self._summarise(batch.first(self._padded(batch)))

    def halved(self) -> list[Tensor]:
        linears = (m for m in self.model.modules() if self.packed and isinstance(m, nn.Linear))
        return [weight for linear in linears for weight in linear.parameters()]

    def compile_layers(self) -> None:
        self._compiled = compiled(after_attention)

    def _packed(self, batch: Batch, first_only: bool = False) -> Tensor:
        # A dense gradient for the whole vocabulary would cost a CPU a twentieth of its step.
        self.model.embeddings.word_embeddings.sparse = batch.ids.is_cpu
        types = batch.segments if self.has_types else torch.zeros_like(batch.ids)
        states: Tensor = self.model.embeddings(
            input_ids=batch.ids[None],
            position_ids=batch.positions[None],
            token_type_ids=types[None],
        )[0]  # (tokens, width)
        layers = self.model.encoder.layer
        attend = attention_for(batch, self.model.config.num_attention_heads)
        finish = self._compiled if self.training and self._compiled else after_attention
        for layer in layers:
            if first_only and layer is layers[-1]:  # nothing reads the other tokens from here on
                context = attend_from_first(layer, states, batch)
                return after_attention(layer, context, batch.first(states))
            states = finish(layer, attend_all(layer, states, attend), states)
        return states

    def _padded(self, batch: Batch) -> Tensor:
        grid = batch.grid()
        ids = grid.pad(batch.ids).masked_fill(~grid.mask, self.model.config.pad_token_id or 0)
        longest = int(batch.lengths.max())  # the rounded width may exceed the model's positions
        inputs = {"input_ids": ids, "attention_mask": grid.mask.long()}
        if self.has_types and batch.seconds is not None:
            inputs["token_type_ids"] = grid.pad(batch.segments)
        output = self.model(**{name: tensor[:, :longest] for name, tensor in inputs.items()})
        return batch._replace(width=longest).unpad(output.last_hidden_state)

    def _summarise(self, first: Tensor) -> Tensor:
        if self.packed:
            first = self.model.pooler(first[:, None])
        summary: Tensor = self.dropout(first)
        return summary


def _architecture(checkpoint: Checkpoint) -> Any:
    from transformers import AutoConfig, AutoModel
    from transformers.initialization import no_init_weights

    config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    with no_init_weights():
        return AutoModel.from_config(config, **_LOADING)


def _copy(checkpoint: Checkpoint) -> Any:
    """A fresh copy of weights that are read once for as long as `checkpoint` lives."""
    if checkpoint not in _originals:
        with torch.random.fork_rng(devices=[]):  # the run that loads must draw like the others
            _originals[checkpoint] = _load(checkpoint)
    original, lacks_pooler, _ = _originals[checkpoint]
    model = copy.deepcopy(original)
    if lacks_pooler:
        for weight in model.pooler.parameters():
            nn.init.normal_(weight, std=0.02 if weight.ndim > 1 else 0.0)
    return model


def _load(checkpoint: Checkpoint) -> _Original:
    from transformers import AutoModel, AutoModelForQuestionAnswering

    advice, heads = "Fetch the model again, or choose another.", {}
    options: dict[str, Any] = {**_LOADING, "use_kernels": False}  # or code comes from the Hub
    try:
        model, report = AutoModel.from_pretrained(
            checkpoint.folder, output_loading_info=True, **options
        )
        if "qa_outputs.weight" in report["unexpected_keys"]:
            reader = AutoModelForQuestionAnswering.from_pretrained(checkpoint.folder, **options)
            heads["qa_outputs"] = reader.qa_outputs.state_dict()
    except Exception as error:  # each weight format has errors of its own
        raise UserError(
            f"model.pretrained: the weights in {checkpoint.folder} do not load ({error}). {advice}"
        ) from error
    missing = sorted(report["missing_keys"])
    if unfilled := [name for name in missing if not name.startswith("pooler.")]:
        raise UserError(
            f"model.pretrained: {checkpoint.folder} lacks {len(unfilled)} of the encoder's "
            f"weights, such as {unfilled[0]}. {advice}"
        )
    return _Original(model, bool(missing), heads)
