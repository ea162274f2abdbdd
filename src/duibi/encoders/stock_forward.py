"""Runs a transformers model's own forward pass on a packed batch, and checks that it can."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from duibi.encoders import families
from duibi.errors import UserError, first_line
from duibi.layers import Batch

_XLNET_SUMMARY_TYPE = 2  # the token type of its <cls>


def padded_inputs(batch: Batch, config: Any) -> dict[str, Tensor]:
    """An empty row gets one token, since some models fail on a row of padding alone."""
    grid = batch.tight().grid()
    ids = grid.pad(batch.ids).masked_fill(~grid.visible, getattr(config, "pad_token_id", 0) or 0)
    return {"input_ids": ids, "attention_mask": grid.visible.to(torch.long)}


def stock_states(model: Any, batch: Batch) -> Tensor:
    """(tokens, width). A model that would see its padding gets each length of row apart."""
    batch, config = batch.tight(), model.config
    inputs = padded_inputs(batch, config) | _token_types(batch, config)
    if config.model_type not in families.SEE_PADDING or batch.sizes is not None:
        return batch.unpad(model(**inputs).last_hidden_state)
    states = torch.zeros(*inputs["input_ids"].shape, config.hidden_size, device=batch.ids.device)
    for length in filter(None, batch.lengths.unique().tolist()):
        rows = batch.lengths == length
        own = {name: tensor[rows, :length] for name, tensor in inputs.items()}
        states[rows, :length] = model(**own).last_hidden_state.float()
    return batch.unpad(states)


def summary_places(batch: Batch, is_last: bool) -> Tensor:
    """(rows,): the token that stands for each row."""
    starts = batch.starts[:-2]
    return starts + (batch.lengths - 1).clamp(min=0) if is_last else starts


def check_encoder(model: Any) -> None:
    """Refuses a model that cannot encode a text, by trying it. No random number is used up."""
    config, was_training = model.config, model.training
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            _try(model.eval())
    except Exception as error:  # each model has errors of its own
        advice = "Give model=bart for it." if config.is_encoder_decoder else "Choose another."
        raise UserError(
            f"model.pretrained: a {config.model_type} cannot encode a text from its token ids "
            f"alone ({first_line(error)}). {advice}"
        ) from error
    model.train(was_training)


def _try(model: Any) -> None:
    config = model.config
    ids = (config.vocab_size // 2 + np.arange(9)) % config.vocab_size  # the last may be unused
    other = np.concatenate([ids[:1], ids[2:], ids[-1:]])
    for rows in ([ids[:3]], [ids, other]):
        batch = Batch.pack(rows)
        states = model(**padded_inputs(batch, config)).last_hidden_state
        if states.shape != (wanted := (len(rows), len(rows[0]), config.hidden_size)):
            raise ValueError(f"its states have the shape {tuple(states.shape)}, not {wanted}")
    if torch.equal(*batch.unpad(states)[summary_places(batch, families.sums_up_last(config))]):
        raise ValueError("the token that sums up a text does not see the others")


def _token_types(batch: Batch, config: Any) -> dict[str, Tensor]:
    if config.model_type == "xlnet":
        is_last = batch.positions == batch.lengths.index_select(0, batch.owners) - 1
        types = batch.segments.masked_fill(is_last, _XLNET_SUMMARY_TYPE)
    elif families.has_types(config) and batch.seconds is not None:
        types = batch.segments
    else:
        return {}
    return {"token_type_ids": batch.grid().pad(types)}
