"""Where each of BERT's relatives keeps the same parts."""

from typing import Any

from torch import nn

from duibi.encoders.bert_layers import Layer, Output

PACKED = ("bert", "ernie", "electra", "albert", "roberta", "xlm-roberta")

# Their convolutions, pooling or transforms reach into the padding, whatever the mask says.
SEE_PADDING = ("convbert", "fnet", "funnel", "mobilebert", "nystromformer")
FETCH_CODE = ("mra", "rwkv", "yoso")  # a GPU kernel, from the Hub

_START_AFTER_PADDING = (
    *("camembert", "data2vec-text", "esm", "ibert", "layoutlmv3", "lilt", "longformer", "luke"),
    *("markuplm", "xmod"),
)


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
    if config.model_type == "mpnet":
        return 2
    is_late = "roberta" in config.model_type or config.model_type in _START_AFTER_PADDING
    return config.pad_token_id + 1 if is_late else 0


def most_tokens(config: Any) -> int | None:
    """None if its positions have no end, which XLNet gives as -1."""
    positions = getattr(config, "max_position_embeddings", None) or 0
    return positions - first_position(config) if positions > 0 else None


def has_types(config: Any) -> bool:
    return (getattr(config, "type_vocab_size", None) or 0) > 1


def sums_up_last(config: Any) -> bool:
    """XLNet has its <cls> at the end, and a decoder's first token sees no other."""
    from transformers.models.auto import modeling_auto as auto

    kind = config.model_type
    if config.is_encoder_decoder or getattr(config, "use_bidirectional_attention", False):
        return False
    if kind in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES or kind == "bert-generation":
        return bool(getattr(config, "is_decoder", False) or getattr(config, "causal", False))
    return kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and getattr(config, "is_causal", True)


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
