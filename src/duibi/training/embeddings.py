"""Starts a model's embeddings from word vectors."""

import logging

import numpy as np
import torch

from duibi.errors import UserError
from duibi.layers import TokenEmbedding, TokenRows
from duibi.training.corpus import Corpus
from duibi.training.model import Model
from duibi.words.vector_file import VectorFile

log = logging.getLogger(__name__)

_ENOUGH = 0.8  # of the training tokens


def start_embeddings(model: Model, file: VectorFile, corpus: Corpus) -> None:
    """Copies word vectors into the embeddings, scaled to the size of the random ones."""
    tokens, rows = corpus.featurizer.state().get("tokens"), corpus.features["train"]
    layer = next((m for m in model.network.modules() if isinstance(m, TokenEmbedding)), None)
    if layer is None or tokens is None or not isinstance(rows, TokenRows):
        raise UserError("model.vectors is for the models that learn their own, such as model=lstm.")
    found = file.of(frozenset(tokens))
    ids = [number for number, token in enumerate(tokens, 1) if token in found]
    if ids:
        vectors = torch.from_numpy(np.stack([found[tokens[number - 1]] for number in ids]))
        scale = float(layer.weight.detach().std() / vectors.square().mean().sqrt().clamp(min=1e-12))
        layer.weight.detach()[ids] = (vectors * scale).to(layer.weight.device)
    if "dev" in corpus.examples:  # not a check on a few rows
        share = float(np.isin(rows.rows.ids, ids).mean())
        advice = "" if share >= _ENOUGH else ". Check that they are of the same unit and segmenter"
        log.log(
            logging.WARNING if advice else logging.INFO,
            "%s has %s of the %s tokens in the vocabulary, which are %.1f%% of the training text%s",
            *(file.origin, f"{len(ids):,}", f"{len(tokens):,}", 100 * share, advice),
        )
