"""One training, from a featurized corpus to the best epoch's model and its predictions."""

import hashlib
import logging
import signal
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from statistics import median

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.exceptions import SIGTERMException

from duibi.clock import own_seconds, waited_seconds, was_busy
from duibi.data import Example
from duibi.layers import Cut
from duibi.training.callbacks import BestEpoch, Curves, Observer
from duibi.training.datamodule import Corpus, TextDataModule
from duibi.training.distributed import FlatGradientDDP, StartedProcesses
from duibi.training.frozen import freeze
from duibi.training.hardware import Hardware
from duibi.training.memory import PeakMemory
from duibi.training.model import Blueprint, Model
from duibi.training.modules import BaseModule
from duibi.training.recipe import Recipe, build, set_up
from duibi.training.resume import Checkpointing, Resume

log = logging.getLogger(__name__)

_LATENCY_ROWS, _LATENCY_SECONDS = 7, 0.3  # whichever ends first


@dataclass(frozen=True)
class Fitted:
    model: Model
    predictions: dict[str, list[Example]]
    best_epoch: int
    steps: int
    replayed: bool
    cuts: dict[str, Cut]
    seconds: float
    test_seconds: float
    peak_memory_mb: float
    latency: float | None  # seconds
    was_slowed: bool  # by other load, in a way that `seconds` does not leave out


def fit(
    blueprint: Blueprint,
    corpus: Corpus,
    recipe: Recipe,
    hardware: Hardware,
    observer: Observer,
    checkpointing: Checkpointing | None = None,
) -> Fitted:
    with hardware.session(recipe.seed or 0), PeakMemory(hardware.device) as memory:
        started, waited = own_seconds(), waited_seconds()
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
        set_up(model, data, recipe)
        _report_cuts(recipe.name, model.max_len, data, corpus)
        ahead = dict.fromkeys(data.rows, 0.0)  # seconds, as if it had run alone
        if model.network.encoder.is_frozen:
            paused = own_seconds()
            ahead = freeze(model, data.rows, corpus.vectors)
            started += own_seconds() - paused - ahead["train"] - ahead["dev"]
        curves = Curves(observer, hardware.device)
        best = BestEpoch(model, data, recipe.metric, curves)
        resume = [Resume(checkpointing, data, [curves, best])] if checkpointing else []
        observer.advance(data.steps_done, data.steps)
        replayed = False
        if data.steps and any(weight.requires_grad for weight in model.network.parameters()):
            module = recipe.module(model.network, hardware)
            _run(_trainer(hardware, [curves, best, *resume]), module, data)
            replayed = module.is_replayed
        model.network.to(hardware.device)  # Lightning has moved it to the CPU
        best.settle()
        trained, model.is_final = own_seconds(), True
        # Threads spin while they wait for one that has no core, and a GPU works on meanwhile.
        is_alone = hardware.threads == hardware.processes == 1 and hardware.device.type == "cpu"
        was_slowed = not is_alone and was_busy(trained - started, waited_seconds() - waited)
        test = model.predict(corpus.examples["test"], data.rows["test"])
        test_seconds = own_seconds() - trained + ahead["test"]
        if hardware.processes > 1 and len(set(hardware.gather(_fingerprint(model)))) > 1:
            raise RuntimeError("the processes ended with different weights")
        latency = _latency(model, corpus.examples["test"])
        model.leave_device()
    return Fitted(
        model,
        predictions={"dev": best.predictions, "test": test},
        best_epoch=best.epoch,
        steps=data.steps,
        replayed=replayed,
        cuts={split: rows.cut for split, rows in data.rows.items()},
        seconds=trained - started + sum(r.earlier_seconds - r.writing_seconds for r in resume),
        test_seconds=test_seconds,
        peak_memory_mb=memory.megabytes,
        latency=latency,
        was_slowed=was_slowed,
    )


def _latency(model: Model, examples: Sequence[Example]) -> float | None:
    """The median time from one text to its prediction, for those of middling length."""
    if examples[0].tally is not None:
        return None
    ranked = sorted(examples, key=lambda example: sum(map(len, example.texts)))
    times = list[float]()
    alone = copy(model)
    alone.hardware = replace(model.hardware, processes=1, rank=0)
    for example in ranked[len(ranked) // 2 :][:_LATENCY_ROWS]:
        started = own_seconds()
        alone.predict([example])
        times.append(own_seconds() - started)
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
