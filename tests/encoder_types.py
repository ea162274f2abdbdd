"""A tiny, random model of any of transformers' types, and what duibi must make of it."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from samples import reloaded, reviews, untrained, write_bert, write_csv
from transformers.models.auto import modeling_auto as auto

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Rounding

POSITIONS, TOKENS = 64, 128
NESTED = {"text_config", "encoder"}  # configs of models that are made of several
SIZES = {
    32: "hidden_size d_model n_embd dim emb_dim embedding_size input_embedding_size "
    "output_embedding_size true_hidden_size intra_bottleneck_size pooler_hidden_size d_latents "
    "entity_emb_size intermediate_size d_ff d_inner hidden_dim encoder_ffn_dim decoder_ffn_dim "
    "intermediate_size_mlp feed_forward_size",
    16: "head_dim d_kv d_head attention_head_size entity_vocab_size num_latents",
    2: "num_hidden_layers n_layer n_layers num_layers num_decoder_layers encoder_layers "
    "decoder_layers num_attention_heads n_head n_heads num_heads num_key_value_heads "
    "encoder_attention_heads decoder_attention_heads num_local_experts num_experts",
    TOKENS: "vocab_size",
    POSITIONS: "max_position_embeddings n_positions",
    1: "pad_token_id pad_index",
    3: "bos_token_id eos_token_id sep_token_id cls_token_id decoder_start_token_id",
    0.2: "initializer_range init_std",
}


def tiny_config(config_class):
    defaults = config_class().to_dict()
    sizes = {name: size for size, names in SIZES.items() for name in names.split()}
    values = {name: size for name, size in sizes.items() if name in defaults}
    return config_class(**values | OWN_SIZES.get(config_class.model_type, {}))


OWN_SIZES = {
    "funnel": {"block_sizes": [1, 1], "architectures": ["FunnelModel"]},
    "longformer": {"attention_window": 8},
    "reformer": {"axial_pos_embds": False},
}


def write_checkpoint(folder, kind):
    """With a masked-LM head where the type has one, and BERT's tokenizer."""
    write_bert(folder)
    if (config_class := transformers.CONFIG_MAPPING[kind]).sub_configs.keys() & NESTED:
        config_class().save_pretrained(folder)  # it is refused before any weight is read
        return folder
    config = tiny_config(config_class)
    makers = [
        (auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, transformers.AutoModelForMaskedLM),
        (auto.MODEL_MAPPING_NAMES, transformers.AutoModel),
        (auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES, transformers.AutoModelForTextEncoding),
    ]
    model = next(maker for names, maker in makers if kind in names).from_config(config)
    for name, weight in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weight, std=0.1)
    model.save_pretrained(folder)
    return folder


def prepared(folder, kind):
    """The overrides and the rows of a run."""
    checkpoint, rows = write_checkpoint(folder / "model", kind), reviews(20)
    data = write_csv(folder / "rows.csv", rows)
    return ["model=bert", f"model.pretrained={checkpoint}", f"data.train={data}"], rows


def check_type(folder, kind, has_head):
    """`has_head` says whether duibi reads its masked-LM head."""
    overrides, rows = prepared(folder, kind)
    model, _ = untrained(overrides, rows)
    encoder, longest = model.network.encoder.eval(), min(model.featurizer.longest, POSITIONS + 8)
    assert longest >= POSITIONS - 2

    # Each row of a batch has the states that the stock model gives it alone.
    texts = [Example("好"), Example("差"), *rows[:3], Example("很好吃" * POSITIONS)]
    features, count = model.featurizer(texts).cut(longest).features, len(texts)
    batch = features.batch(np.arange(count), Rounding(8, 16, 8))
    states, pooled = encoder(batch)
    stock = transformers.AutoModel.from_pretrained(folder / "model", attn_implementation="eager")
    for start, end in pairwise(batch.starts[: count + 1].tolist()):
        expected = stock(**stock_inputs(kind, batch.ids[start:end])).last_hidden_state[0]
        torch.testing.assert_close(states[start:end], expected, atol=1e-4, rtol=1e-4)

    # What it classifies depends on the text, and can be trained.
    torch.testing.assert_close(encoder.pool(batch)[:count], pooled[:count], atol=1e-4, rtol=0)
    assert not torch.allclose(pooled[0], pooled[1], atol=1e-6, rtol=0)
    model.network.train()(batch)[:count].sum().backward()
    gradients = [w.grad.to_dense() for w in encoder.parameters() if w.grad is not None]
    assert gradients
    assert all(gradient.isfinite().all() for gradient in gradients)

    if has_head:
        masked = transformers.AutoModelForMaskedLM.from_pretrained(folder / "model")
        expected = masked(**stock_inputs(kind, batch.ids[start:end])).logits[0]
        found = encoder.language_head(must_be_trained=True)(states[start:end], encoder.embeddings)
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
    else:
        with pytest.raises(UserError, match="no masked-LM head"):
            encoder.language_head(must_be_trained=True)

    model.save(folder / "saved")
    again = reloaded(folder / "saved", overrides)
    np.testing.assert_array_equal(again.outputs(features), model.outputs(features))


def stock_inputs(kind, ids):
    inputs = {"input_ids": ids[None], "attention_mask": torch.ones_like(ids)[None]}
    if kind == "xlnet":  # as its tokenizer marks the last token
        inputs["token_type_ids"] = torch.tensor([[0] * (len(ids) - 1) + [2]])
    return inputs
