"""A frozen encoder's vectors, which the runs of a sweep share."""

from dataclasses import replace
from typing import NamedTuple

import torch

from duibi.clock import own_seconds
from duibi.layers import DenseRows
from duibi.tasks import Rows
from duibi.training.model import Model


class Computed(NamedTuple):
    rows: DenseRows
    seconds: float


def freeze(model: Model, rows: dict[str, Rows], known: dict[object, Computed]) -> dict[str, float]:
    """Replaces each split's tokens by their vectors, and returns the seconds that those took."""
    hardware, seconds = model.hardware, {}
    for split, own in rows.items():
        tokens = own.features
        key = split, hardware.device, hardware.precision, hash(tokens.rows.ids.tobytes())
        if key not in known:
            started, vectors = own_seconds(), torch.from_numpy(model.vectors(tokens))
            known[key] = Computed(DenseRows(vectors, tokens.lengths), own_seconds() - started)
        rows[split] = replace(own, cut=own.cut._replace(features=known[key].rows))
        seconds[split] = known[key].seconds
    return seconds
