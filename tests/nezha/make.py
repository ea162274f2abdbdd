"""Writes this folder: a small random NEZHA and its outputs. It needs transformers 4.46."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import NezhaConfig, NezhaForPreTraining

torch.manual_seed(0)
config = NezhaConfig(
    vocab_size=30,
    hidden_size=16,
    intermediate_size=24,
    num_attention_heads=2,
    num_hidden_layers=2,
    max_position_embeddings=32,
    max_relative_position=4,
)
model = NezhaForPreTraining(config).eval()
for weight in model.parameters():
    weight.data += 0.3 * torch.randn_like(weight)
mask = torch.arange(13) < torch.tensor([[13], [3], [8]])
ids, types = torch.randint(1, 30, mask.shape) * mask, (torch.arange(13) >= 2) * mask.long()
states, pooled = model.nezha(ids, mask, types)[:2]
outputs = {"ids": ids, "states": states, "pooled": pooled, "words": model.cls.predictions(states)}
model.save_pretrained(folder := Path(__file__).parent)
save_file(outputs, folder / "outputs.safetensors")
