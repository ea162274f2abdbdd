"""transformers' models: from a checkpoint, read once for a sweep, or with random weights."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from duibi.data import Checkpoint
from duibi.encoders.families import FETCH_CODE
from duibi.errors import UserError, suggest
from duibi.layers import Dropout

NEW_POSITIONS = 512  # of a model that starts from random weights
NEW_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]  # the first ids of its vocabulary

# A config can name remote code, or an attention kernel to fetch; neither is followed.
_LOADING: dict[str, Any] = {"trust_remote_code": False, "dtype": torch.float32}
_ADVICE = "Fetch the model again, or choose another."


class _Original(NamedTuple):
    model: Any
    lacks_pooler: bool


_originals: WeakKeyDictionary[Checkpoint, dict[bool, _Original]] = WeakKeyDictionary()


class _NoPositions(nn.Module):
    def forward(self, positions: Tensor) -> float:
        return 0.0


def build_model(
    size: int, pretrained: Checkpoint | None, architecture: Mapping[str, Any] | None, writes: bool
) -> Any:
    """An encoder, or one with a decoder if it `writes`."""
    config = read_config(pretrained) if pretrained else _new_config(size, architecture or {})
    if config.model_type in FETCH_CODE:
        raise UserError(
            f"model.pretrained: a {config.model_type} would run code from the Hub. Choose another."
        )
    if writes and not config.is_encoder_decoder:
        raise UserError(f"A {config.model_type} has no decoder. Give model=bert for it.")
    if pretrained and size > config.vocab_size:
        raise UserError(
            f"model.pretrained: the tokenizer in {pretrained.folder} has {size:,} tokens and "
            f"the model {config.vocab_size:,}. Use the tokenizer that it was trained with."
        )
    if pretrained is None:
        model = _from_config(config, writes)
    elif pretrained.architecture_only:
        with no_init_weights():
            model = _from_config(config, writes)
        model.tie_weights()
    else:
        model = _copy(pretrained, config, writes)
    if is_nezha(config):
        model.embeddings.position_embeddings = _NoPositions()
    return model


def read_config(checkpoint: Checkpoint) -> Any:
    """NEZHA, which transformers no longer has, is a BERT with `use_relative_position`."""
    from transformers import AutoConfig, BertConfig

    try:
        values, _ = BertConfig.get_config_dict(checkpoint.folder)
        if values.get("model_type") == "nezha" or values.get("use_relative_position"):
            return BertConfig.from_dict(_as_bert(values))
        config = AutoConfig.from_pretrained(checkpoint.folder, trust_remote_code=False)
    except Exception as error:  # each check of a config has an error of its own
        raise UserError(
            f"model.pretrained: the config in {checkpoint.folder} does not load ({error}). "
            + _ADVICE
        ) from error
    if not all(getattr(config, size, None) for size in ("vocab_size", "hidden_size")):
        raise UserError(
            f"model.pretrained: a {config.model_type} is no model of text tokens alone, since "
            "its config has no one vocab_size and hidden_size. Choose another."
        )
    return config


def is_nezha(config: Any) -> bool:
    return bool(getattr(config, "use_relative_position", False))


def stored_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """Those of every head too, under today's names. They are mapped, not read."""
    from transformers.modeling_utils import load_state_dict

    return {
        name.replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for file in checkpoint.weight_files
        for name, tensor in load_state_dict(file).items()
    }


def set_dropout(model: nn.Module, rate: float | None) -> None:
    """None keeps each rate. Some models hold theirs as plain numbers."""
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Dropout):
            model.set_submodule(name, Dropout(module.p if rate is None else rate))
        elif rate is not None and isinstance(getattr(module, "dropout", None), float):
            module.dropout = rate


def _as_bert(values: Mapping[str, Any]) -> dict[str, Any]:
    changes = {"model_type": "bert", "use_relative_position": True}
    return {"max_relative_position": 64, **values, **changes}


def _new_config(size: int, architecture: Mapping[str, Any]) -> Any:
    from transformers import CONFIG_MAPPING

    values = dict(architecture)
    kind = "bert" if values.get("model_type") == "nezha" else str(values.get("model_type"))
    if kind not in CONFIG_MAPPING:
        raise UserError(f"There is no model_type={kind}. Give bert, albert, electra or nezha.")
    known = [*CONFIG_MAPPING[kind]().to_dict(), "max_relative_position"]
    for name in (name for name in values if name not in known):
        raise UserError(f"A {kind} has no architecture.{name}. {suggest(name, known)}")
    pad, _, opening, closing, _ = range(len(NEW_SPECIAL))
    fixed = {"vocab_size": size, "max_position_embeddings": NEW_POSITIONS + ("roberta" in kind)}
    fixed |= {"pad_token_id": pad, "bos_token_id": opening, "eos_token_id": closing}
    if CONFIG_MAPPING[kind]().is_encoder_decoder:
        fixed |= {"decoder_start_token_id": closing, "forced_eos_token_id": closing}
    values = _as_bert(values) if values["model_type"] == "nezha" else values
    return CONFIG_MAPPING[kind].from_dict(values | fixed)


def _maker(writes: bool) -> tuple[Any, dict[str, Any]]:
    from transformers import AutoModel, AutoModelForSeq2SeqLM

    if writes:
        return AutoModelForSeq2SeqLM, _LOADING | {"attn_implementation": None}
    return AutoModel, _LOADING | {"attn_implementation": "eager"}


def _from_config(config: Any, writes: bool) -> Any:
    maker, options = _maker(writes)
    try:
        return maker.from_config(config, **options)
    except (ValueError, TypeError) as error:
        raise UserError(f"This {config.model_type} cannot be built: {error}") from error


def _copy(checkpoint: Checkpoint, config: Any, writes: bool) -> Any:
    """A fresh copy of weights that are read once for as long as `checkpoint` lives."""
    if writes not in (loaded := _originals.setdefault(checkpoint, {})):
        with torch.random.fork_rng(devices=[]):  # the run that loads must draw like the others
            loaded[writes] = _load(checkpoint, config, writes)
    original, lacks_pooler = loaded[writes]
    model = copy.deepcopy(original)
    if lacks_pooler:
        for weight in model.pooler.parameters():
            nn.init.normal_(weight, std=0.02 if weight.ndim > 1 else 0.0)
    return model


def _load(checkpoint: Checkpoint, config: Any, writes: bool) -> _Original:
    if config.model_type == "bert" and "relative" in getattr(config, "position_embedding_type", ""):
        raise UserError(
            f"model.pretrained: {checkpoint.folder} has {config.position_embedding_type} "
            "positions, which transformers would ignore. Choose another, such as model=nezha."
        )
    maker, options = _maker(writes)
    options |= {"key_mapping": {r"^nezha\.": "bert."}} if is_nezha(config) else {}
    try:
        model, report = maker.from_pretrained(
            checkpoint.folder,
            config=config,
            output_loading_info=True,
            use_kernels=False,  # or code comes from the Hub
            **options,
        )
    except Exception as error:  # each weight format has errors of its own
        raise UserError(
            f"model.pretrained: the weights in {checkpoint.folder} do not load ({error}). {_ADVICE}"
        ) from error
    missing = sorted(report["missing_keys"])
    spare = ("pooler.", "embeddings.position_embeddings.") if is_nezha(config) else ("pooler.",)
    if unfilled := [name for name in missing if not name.startswith(spare)]:
        raise UserError(
            f"model.pretrained: {checkpoint.folder} lacks {len(unfilled)} of the encoder's "
            f"weights, such as {unfilled[0]}. {_ADVICE}"
        )
    return _Original(model, any(name.startswith("pooler.") for name in missing))
