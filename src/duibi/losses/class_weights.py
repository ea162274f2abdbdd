"""The setting `loss.weights`: balanced, sqrt, or a list of LABEL:WEIGHT."""

import math
import re
from collections.abc import Collection

import numpy as np

from duibi.errors import UserError, suggest
from duibi.losses.terms import Classes

type Weights = str | list[str] | None
POWERS = {"balanced": 1.0, "sqrt": 0.5}  # of the inverse of a class's size

_ENTRY = re.compile(r"(.+?)\s*[:：=]\s*(\d*\.?\d+(?:e-?\d+)?)")


def named_weights(weights: object, labels: Collection[str]) -> dict[str, float]:
    named: dict[str, float] = {}
    if weights is None or str(weights) in POWERS:
        return named
    for entry in weights if isinstance(weights, list) else [weights]:
        if not (found := _ENTRY.fullmatch(str(entry))) or not 0 < float(found[2]) < math.inf:
            raise UserError(
                f"loss.weights has {entry}. Give balanced, sqrt, or weights above 0 for labels, "
                f"as in 'loss.weights=[{min(labels, default='A')}:3]'. In YAML, quote each."
            )
        if found[1] not in labels:
            raise UserError(f"loss.weights names no class: {found[1]}. {suggest(found[1], labels)}")
        named[found[1]] = float(found[2])
    return named


def column_weights(weights: Weights, classes: Classes) -> list[float]:
    """Balanced, the mean row weighs 1; with several labels each yes is weighed against the nos."""
    if (power := POWERS.get(str(weights))) is None:
        named = named_weights(weights, classes.names)
        return [named.get(name, 1.0) for name in classes.names]
    counts = np.maximum(list(classes.counts.values()), 1)
    if classes.rows is None:
        each = counts**-power * counts.sum() / (counts ** (1 - power)).sum()
    else:
        each = (np.maximum(classes.rows - counts, 1) / counts) ** power
    by_name = dict(zip(classes.counts, each.tolist(), strict=True))
    return [by_name.get(name, 1.0) for name in classes.names]
