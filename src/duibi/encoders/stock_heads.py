"""The heads of pre-training, as transformers' checkpoints store them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from duibi.layers import LanguageHead


class _Words(NamedTuple):
    """The modules of a masked-LM head."""

    dense: str
    norm: str
    decoder: str
    bias_owner: str
    activation: str | None  # the config's key for it; without one it is GELU


_BERT = _Words(
    *("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm"),
    *("cls.predictions.decoder", "cls.predictions", "hidden_act"),
)
_ROBERTA = _Words("lm_head.dense", "lm_head.layer_norm", "lm_head.decoder", "lm_head", None)
_ELECTRA = _Words(
    *("generator_predictions.dense", "generator_predictions.LayerNorm"),
    *("generator_lm_head", "generator_lm_head"),
    activation=None,
)
_LIKE_ROBERTA = (
    *("camembert", "data2vec-text", "esm", "ibert", "longformer", "luke", "mpnet", "roberta"),
    *("roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod"),
)
_WORDS = {
    **dict.fromkeys(_LIKE_ROBERTA, _ROBERTA),
    "albert": _Words(
        *("predictions.dense", "predictions.LayerNorm"),
        *("predictions.decoder", "predictions", "hidden_act"),
    ),
    "distilbert": _Words(
        "vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector", "activation"
    ),
    **dict.fromkeys(("convbert", "electra"), _ELECTRA),
}
_OTHERS = {
    "pairs": "cls.seq_relationship",
    "detector.dense": "discriminator_predictions.dense",
    "detector.verdict": "discriminator_predictions.dense_prediction",
    "qa_outputs": "qa_outputs",
}


def new_language_head(config: Any, embeddings: Tensor) -> LanguageHead:
    from transformers.activations import get_activation

    activation = get_activation(getattr(config, _words(config).activation or "", "gelu"))
    eps = getattr(config, "layer_norm_eps", 1e-12)
    return LanguageHead(config.hidden_size, embeddings, activation, eps)


def read_head(
    config: Any, name: str, head: nn.Module, stored: Mapping[str, Tensor], embeddings: Tensor
) -> dict[str, Tensor] | None:
    """The head's state dict from a checkpoint's weights; None if they hold no head of its form."""
    # A pre-training that duibi stored may have BERT's names for any type.
    words = _words(config) if f"{_words(config).dense}.weight" in stored else _BERT
    shapes = {own: weight.shape for own, weight in head.state_dict().items()}
    names = _stock_names(config, words, name, shapes)
    if name == "words":
        if "cls.predictions.dense.weight" in stored:  # MobileBERT's has this second projection
            return None
        # As in transformers, the stored weights tell whether the head is tied, not the config.
        weight, bias = f"{words.decoder}.weight", f"{words.decoder}.bias"
        if weight in stored and not torch.equal(stored[weight].float(), embeddings):
            names["decoder.weight"], shapes["decoder.weight"] = weight, embeddings.shape
        if bias in stored:
            names["bias"] = bias
    found = {own: stored[stock] for own, stock in names.items() if stock in stored}
    return found if {own: weight.shape for own, weight in found.items()} == shapes else None


def stock_weights(config: Any, name: str, head: nn.Module) -> dict[str, Tensor]:
    """The head's weights, under a checkpoint's names."""
    own, words = head.state_dict(), _words(config)
    weights = {stock: own[key] for key, stock in _stock_names(config, words, name, own).items()}
    if "decoder.weight" in own:  # an untied head's bias is then read from its decoder
        weights[f"{words.decoder}.bias"] = own["bias"].clone()
    return weights


def _words(config: Any) -> _Words:
    return _WORDS.get(config.model_type, _BERT)


def _stock_names(config: Any, words: _Words, head: str, names: Iterable[str]) -> dict[str, str]:
    modules = _OTHERS | {"words": words.bias_owner}
    modules |= {f"words.{part}": getattr(words, part) for part in ("dense", "norm", "decoder")}
    if config.model_type == "albert":
        modules["pairs"] = "sop_classifier.classifier"
    parts = {name: f"{head}.{name}".rpartition(".") for name in names}
    return {name: f"{modules[module]}.{kind}" for name, (module, _, kind) in parts.items()}
