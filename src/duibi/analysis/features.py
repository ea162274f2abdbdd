"""The words and n-grams that weigh most in a saved linear model."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from duibi.errors import UserError

_SHOWN = 12
_PARTS = ("first only", "second only", "both")  # of a pair, in the order of its features


class Feature(NamedTuple):
    token: str
    weight: float


def strongest_features(state_file: Path, weights_file: Path) -> dict[str, list[Feature]]:
    """The heaviest features, by label. A token that is a word and an n-gram has both weights."""
    try:
        state, weights = json.loads(state_file.read_bytes()), load_file(weights_file)["head.weight"]
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(f"The model in {state_file.parent} is damaged ({error}).") from error
    index: dict[str, int] = {}
    names = [token.strip() for block in state["featurizer"]["tokens"] for token in block]
    if state["featurizer"].get("paired"):
        names = [name and f"{name} ({part})" for part in _PARTS for name in names]
        names += [f"(how much is in {part})" for part in _PARTS]
    numbers = np.array([index.setdefault(name, len(index)) for name in names])
    tokens, strongest = list(index), {}
    for label, column in zip(state["task"]["labels"], weights.T, strict=True):
        summed = np.bincount(numbers, column)
        best = np.argpartition(-summed, min(_SHOWN, len(summed) - 1))[: _SHOWN + 1]
        found = [Feature(tokens[i], float(summed[i])) for i in best if tokens[i] and summed[i] > 0]
        strongest[label] = sorted(found, key=lambda each: (-each.weight, each.token))[:_SHOWN]
    return strongest
