"""How to train, and the model that a training starts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from duibi.data import Example
from duibi.losses import Distilled, SoftmaxLoss
from duibi.training.base_module import BaseModule
from duibi.training.corpus import Corpus
from duibi.training.datamodule import TextDataModule
from duibi.training.embeddings import start_embeddings
from duibi.training.hardware import Hardware
from duibi.training.model import Blueprint, Model, Network
from duibi.training.pruning import kept_sizes, prune
from duibi.words.vector_file import VectorFile


class Distillation(NamedTuple):
    teacher_predictions: Sequence[Example]  # the teacher's prediction for each training example
    temperature: float
    share: float


class Pruning(NamedTuple):
    folder: Path  # of the model to start from
    kept: Mapping[str, float | None]


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults describe a model that has no use for these axes."""

    module: Callable[[Network, Hardware], BaseModule]
    metric: str
    seed: int | None = None
    epochs: int = 1
    batch_size: int | None = None
    accumulate: int = 1
    max_len: int | Literal["auto"] | None = None
    name: str = "the model"
    sampling: str | None = None
    distillation: Distillation | None = None
    pruning: Pruning | None = None
    vectors: VectorFile | None = None
    trainer: Callable[[], dict[str, Any]] = dict  # makes further arguments for the Trainer


def build(blueprint: Blueprint, corpus: Corpus, recipe: Recipe, hardware: Hardware) -> Model:
    if recipe.pruning:  # its vocabulary and its labels are those that its weights were trained with
        model = Model.load(blueprint, recipe.pruning.folder, hardware)
        model.max_len, model.is_final = corpus.settle_max_len(recipe.max_len, model.task), False
        model.network.to(hardware.device)
        kept_sizes(model.network.encoder, recipe.pruning.kept)
        return model
    task = blueprint.task_for(corpus.featurizer)
    task.fit(corpus.examples["train"])
    max_len = corpus.settle_max_len(recipe.max_len, task)
    model = Model(blueprint, task, max_len, hardware)
    if recipe.vectors:
        start_embeddings(model, recipe.vectors, corpus)
    return model


def set_up(model: Model, data: TextDataModule, recipe: Recipe) -> None:
    """Sets up class weights, distillation and pruning, which need the training rows."""
    task, head, rows = model.task, model.network.head, data.rows["train"]
    if isinstance(loss := getattr(head, "loss", None), SoftmaxLoss) and loss.weighting:
        loss.weigh(task.classes(rows), model.hardware.device)
    if recipe.distillation:
        teacher_predictions, temperature, share = recipe.distillation
        targets = np.column_stack(
            [rows.targets, task.as_outputs(teacher_predictions)[rows.cut.owners]]
        )
        data.rows["train"] = replace(rows, targets=targets.astype(np.float32))
        head.loss = Distilled(head.loss, temperature, share, is_value="values" in task.losses)
    if recipe.pruning:
        prune(model, data.rows["train"], recipe.pruning.kept)
