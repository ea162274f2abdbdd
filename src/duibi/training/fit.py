"""One training, from a featurized corpus to the best epoch's model and its predictions."""

import hashlib
import logging
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.exceptions import SIGTERMException

from duibi.data import Example
from duibi.layers import Cut
from duibi.losses import Distilled, SoftmaxLoss
from duibi.training.callbacks import BestEpoch, Curves, Observer
from duibi.training.datamodule import Corpus, TextDataModule
from duibi.training.distributed import FlatGradientDDP, StartedProcesses
from duibi.training.embeddings import start_embeddings
from duibi.training.frozen import freeze
from duibi.training.hardware import Hardware
from duibi.training.memory import PeakMemory
from duibi.training.model import Blueprint, Model, Network
from duibi.training.modules import BaseModule
from duibi.training.pruning import kept_sizes, prune
from duibi.training.resume import Checkpointing, Resume
from duibi.words.vector_file import VectorFile

log = logging.getLogger(__name__)

_LATENCY_ROWS, _LATENCY_SECONDS = 7, 0.3  # whichever ends first


class Distillation(NamedTuple):
    lessons: Sequence[Example]  # the teacher's prediction for each training example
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


@dataclass(frozen=True)
class Fitted:
    model: Model
    predictions: dict[str, list[Example]]
    best_epoch: int
    steps: int
    cuts: dict[str, Cut]
    seconds: float
    test_seconds: float
    peak_memory_mb: float
    latency: float | None  # seconds


def build(blueprint: Blueprint, corpus: Corpus, recipe: Recipe, hardware: Hardware) -> Model:
    task = blueprint.task_for(corpus.featurizer)
    task.fit(corpus.examples["train"])
    max_len = corpus.settle_max_len(recipe.max_len, task)
    if not recipe.pruning:
        model = Model(blueprint, task, corpus.featurizer, max_len, hardware)
        if recipe.vectors:
            start_embeddings(model, recipe.vectors, corpus)
        return model
    # Its vocabulary and its labels are those that its weights were trained with.
    model = Model.load(blueprint, recipe.pruning.folder, hardware)
    model.max_len, model.is_final = max_len, False
    model.network.to(hardware.device)
    kept_sizes(model.network.encoder, recipe.pruning.kept)
    return model


def fit(
    blueprint: Blueprint,
    corpus: Corpus,
    recipe: Recipe,
    hardware: Hardware,
    observer: Observer,
    checkpointing: Checkpointing | None = None,
) -> Fitted:
    with hardware.session(recipe.seed or 0), PeakMemory(hardware.device) as memory:
        started = time.perf_counter()
        model = build(blueprint, corpus, recipe, hardware)
        data = TextDataModule(
            corpus,
            model.task,
            hardware,
            max_len=model.max_len,
            batch_size=recipe.batch_size,
            accumulate=recipe.accumulate,
            epochs=recipe.epochs,
            seed=recipe.seed,
            sampling=recipe.sampling,
        )
        _set_up(model, data, recipe)
        _report_cuts(recipe.name, model.max_len, data, corpus)
        ahead = dict.fromkeys(data.rows, 0.0)  # seconds, as if it had run alone
        if model.network.encoder.is_frozen:
            paused = time.perf_counter()
            ahead = freeze(model, data.rows, corpus.vectors)
            started += time.perf_counter() - paused - ahead["train"] - ahead["dev"]
        curves = Curves(observer, hardware.device)
        best = BestEpoch(model, data, recipe.metric, curves)
        resume = [Resume(checkpointing, data, [curves, best])] if checkpointing else []
        observer.advance(data.steps_done, data.steps)
        module = recipe.module(model.network, hardware)
        if data.steps and any(weight.requires_grad for weight in module.parameters()):
            _run(_trainer(hardware, [curves, best, *resume]), module, data)
        model.network.to(hardware.device)  # Lightning has moved it to the CPU
        best.settle()
        trained, model.is_final = time.perf_counter(), True
        test = model.predict(corpus.examples["test"], data.rows["test"])
        test_seconds = time.perf_counter() - trained + ahead["test"]
        if hardware.processes > 1 and len(set(hardware.gather(_fingerprint(model)))) > 1:
            raise RuntimeError("the processes ended with different weights")
        latency = _latency(model, corpus.examples["test"])
        model.leave_device()
    return Fitted(
        model,
        predictions={"dev": best.predictions, "test": test},
        best_epoch=best.epoch,
        steps=data.steps,
        cuts={split: rows.cut for split, rows in data.rows.items()},
        seconds=trained - started + sum(r.earlier_seconds - r.writing_seconds for r in resume),
        test_seconds=test_seconds,
        peak_memory_mb=memory.megabytes,
        latency=latency,
    )


def _set_up(model: Model, data: TextDataModule, recipe: Recipe) -> None:
    """What needs both the model and its training rows."""
    task, head, rows = model.task, model.network.head, data.rows["train"]
    if isinstance(loss := getattr(head, "loss", None), SoftmaxLoss) and loss.weighting:
        loss.weigh(task.classes(rows), model.hardware.device)
    if recipe.distillation:
        lessons, temperature, share = recipe.distillation
        targets = np.column_stack([rows.targets, task.as_outputs(lessons)[rows.cut.owners]])
        data.rows["train"] = replace(rows, targets=targets.astype(np.float32))
        head.loss = Distilled(head.loss, temperature, share, is_value="values" in task.losses)
    if recipe.pruning:
        prune(model, data.rows["train"], recipe.pruning.kept)


def _latency(model: Model, examples: Sequence[Example]) -> float | None:
    """The median time from one text to its prediction, for those of middling length."""
    if examples[0].tally is not None:
        return None
    ranked, times = (
        sorted(examples, key=lambda example: sum(map(len, example.texts))),
        list[float](),
    )
    alone = copy(model)
    alone.hardware = replace(model.hardware, processes=1, rank=0)
    for example in ranked[len(ranked) // 2 :][:_LATENCY_ROWS]:
        started = time.perf_counter()
        alone.predict([example])
        times.append(time.perf_counter() - started)
        if sum(times) > _LATENCY_SECONDS:
            break
    return median(times)


def _report_cuts(name: str, max_len: int | None, data: TextDataModule, corpus: Corpus) -> None:
    if max_len is None:
        log.info("%s reads each text whole: nothing is truncated", name)
        return
    used = {split: rows for split, rows in data.rows.items() if data.steps or split != "train"}
    counts = ", ".join(f"{rows.cut.truncated:,} {split}" for split, rows in used.items())
    train, note = data.rows["train"], f"{name}: max_len={max_len} truncated {counts} rows"
    if data.steps and train.cut.truncated:
        note += f", and {train.cut.lost_share:.1%} of the training tokens"
    if len(train.cut.owners) > len(train.pieces.owners):
        note += f"; the training texts make {len(train.cut.owners):,} windows"
    if (share := corpus.features["dev"].unknown_share) is not None:
        note += f"; {share:.1%} of dev tokens are unknown"
    log.info("%s", note)


def _fingerprint(model: Model) -> bytes:
    weights = torch.nn.utils.parameters_to_vector(model.network.parameters())
    return hashlib.sha256(weights.detach().cpu().numpy().data).digest()


def _trainer(hardware: Hardware, callbacks: list[pl.Callback]) -> pl.Trainer:
    device, count = hardware.device, hardware.processes
    first = (device.index or 0) - hardware.rank
    return pl.Trainer(
        accelerator=device.type,
        devices=list(range(first, first + count)) if device.type == "cuda" else count,
        strategy=FlatGradientDDP() if count > 1 else "auto",
        plugins=[StartedProcesses(hardware.rank)],  # also keeps Slurm's variables from mattering
        max_epochs=1,  # the DataModule's one stream holds every epoch
        callbacks=callbacks,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def _run(trainer: pl.Trainer, module: BaseModule, data: TextDataModule) -> None:
    """Lightning turns Ctrl-C into an exit and SIGTERM into a successful one; this undoes both."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit(module, datamodule=data)
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, on_interrupt)
        raise KeyboardInterrupt from None
