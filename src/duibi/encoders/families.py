"""Where each of BERT's relatives keeps the same parts."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from duibi.encoders.bert_layers import Layer, Output

PACKED = ("bert", "ernie", "electra", "albert", "roberta", "xlm-roberta")

_BERT_HEADS = {
    "words.dense": "cls.predictions.transform.dense",
    "words.norm": "cls.predictions.transform.LayerNorm",
    "words": "cls.predictions",
    "pairs": "cls.seq_relationship",
    "detector.dense": "discriminator_predictions.dense",
    "detector.verdict": "discriminator_predictions.dense_prediction",
    "qa_outputs": "qa_outputs",
}
_WORDS = {  # the language head's dense layer, its norm, and the owner of its bias
    "albert": ("predictions.dense", "predictions.LayerNorm", "predictions"),
    "distilbert": ("vocab_transform", "vocab_layer_norm", "vocab_projector"),
    "electra": (
        "generator_predictions.dense",
        "generator_predictions.LayerNorm",
        "generator_lm_head",
    ),
    "roberta": ("lm_head.dense", "lm_head.layer_norm", "lm_head"),
}


def layers_of(model: Any) -> list[Layer]:
    """In the order that they run, so ALBERT's recur."""
    if model.config.model_type != "albert":
        return list(map(_bert_layer, model.encoder.layer))
    groups, depth = model.encoder.albert_layer_groups, model.config.num_hidden_layers
    used = (groups[number * len(groups) // depth] for number in range(depth))
    return [_albert_layer(layer) for group in used for layer in group.albert_layers]


def widening(model: Any) -> nn.Module:
    """From the embeddings' width to that of the layers."""
    own = getattr(model, "embeddings_project", None)
    return own or getattr(model.encoder, "embedding_hidden_mapping_in", nn.Identity())


def first_position(config: Any) -> int:
    return config.pad_token_id + 1 if "roberta" in config.model_type else 0


def stock_names(config: Any, head: str, names: Mapping[str, Tensor]) -> dict[str, str]:
    """What a checkpoint calls each of a head's weights."""
    modules = dict(_BERT_HEADS)
    if own := _WORDS.get(config.model_type.removeprefix("xlm-")):
        modules |= zip(("words.dense", "words.norm", "words"), own, strict=True)
    if config.model_type == "albert":
        modules["pairs"] = "sop_classifier.classifier"
    parts = {name: f"{head}.{name}".rpartition(".") for name in names}
    return {name: f"{modules[module]}.{kind}" for name, (module, _, kind) in parts.items()}


def _bert_layer(layer: Any) -> Layer:
    attention, inner = layer.attention.self, layer.intermediate
    return Layer(
        *(attention.query, attention.key, attention.value),
        attention.attention_head_size,
        attention.dropout,
        Output(*(getattr(layer.attention.output, n) for n in ("dense", "dropout", "LayerNorm"))),
        inner.dense,
        inner.intermediate_act_fn,
        Output(layer.output.dense, layer.output.dropout, layer.output.LayerNorm),
    )


def _albert_layer(layer: Any) -> Layer:
    attention = layer.attention
    return Layer(
        *(attention.query, attention.key, attention.value),
        attention.attention_head_size,
        attention.attention_dropout,
        Output(attention.dense, attention.output_dropout, attention.LayerNorm),
        layer.ffn,
        layer.activation,
        Output(layer.ffn_output, nn.Identity(), layer.full_layer_layer_norm),
    )
