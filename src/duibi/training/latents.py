"""Texts from a VAE's latent space: drawn from its prior, or on the way between two texts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from duibi.data import Example
from duibi.encoders.vae import LatentDecoder, LatentWriting
from duibi.errors import UserError
from duibi.layers import Batch
from duibi.training.model import Model

_MOST, _AT_ONCE = 100_000, 64


def imagine(model: Model, count: int, ends: Sequence[Example], seed: int) -> Iterator[str]:
    """Yields texts from the prior, or from evenly spaced points between two `ends`."""
    head: Any = model.network.head
    if not isinstance(getattr(head, "decoder", None), LatentDecoder):
        raise UserError("--sample and --interpolate are for a run of task=generate model=vae.")
    if not 0 < count <= _MOST:
        raise UserError(f"Give 1 to {_MOST:,} texts to write, not {count:,}.")
    with model.session():
        if ends:
            first, last = model.vectors(model.rows(ends).features)
            latents = np.linspace(first, last, count)
        else:
            latents = np.random.default_rng(seed).normal(size=(count, model.network.encoder.width))
    for start in range(0, count, _AT_ONCE):
        own = torch.from_numpy(latents[start : start + _AT_ONCE]).float()
        rows = Batch.pack(list(start + np.arange(len(own))[:, None]))  # these only seed the draws
        with model.session(), torch.no_grad():
            own, rows = model.hardware.place((own, rows))
            model.network.eval().to(model.hardware.device)
            writing = LatentWriting(head.decoder, own, head.search.beams)
            written = head.search(writing, rows, head.alphabet, head.steps)
        yield from (head.alphabet.spell(ids[ids >= 0].tolist(), "") for ids in written)
