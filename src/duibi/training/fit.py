"""One training, from a featurized corpus to the best epoch's model and its predictions."""

import hashlib
import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from statistics import median

import torch

from duibi.clock import own_seconds, waited_seconds, was_busy
from duibi.data import Example, spec_of
from duibi.layers import Cut
from duibi.training.callbacks import BestEpoch, CurveLogger, Curves, Observer
from duibi.training.corpus import Corpus
from duibi.training.datamodule import TextDataModule
from duibi.training.frozen import freeze
from duibi.training.hardware import Hardware
from duibi.training.memory import PeakMemory
from duibi.training.model import Blueprint, Model
from duibi.training.recipe import Recipe, build, set_up
from duibi.training.resume import Checkpointing, Resume
from duibi.training.trainer import callbacks_of, has_own_test_hook, make_trainer, run_trainer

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
    """Builds the data, the module, the callbacks and the Trainer, trains, and predicts on test."""
    with hardware.session(recipe.seed or 0), PeakMemory(hardware.device) as memory:
        started, waited = own_seconds(), waited_seconds()
        data = prepare(blueprint, corpus, recipe, hardware)
        model, ahead = data.model, dict.fromkeys(data.rows, 0.0)  # seconds, as if it had run alone
        if model.network.encoder.is_frozen:
            paused = own_seconds()
            ahead = freeze(model, data.rows, corpus.vectors)
            started += own_seconds() - paused - ahead["train"] - ahead["dev"]

        options = recipe.trainer()
        given = options.pop("callbacks", [])
        has_weights = any(weight.requires_grad for weight in model.network.parameters())
        module = recipe.module(model.network, hardware) if data.steps and has_weights else None
        given += callbacks_of(module) if module else []
        curves = Curves(observer, hardware.device)
        is_alone = module is not None and module.is_stock and not given
        best = BestEpoch(data, recipe.metric, curves, is_alone)
        resume = Resume(checkpointing) if checkpointing else None

        observer.advance(resume.step if resume else 0, data.steps)
        steps = data.steps
        if module:
            callbacks = [best, *given, curves, *filter(None, [resume])]
            loggers = [CurveLogger(curves, data), *options.pop("logger", [])]
            options.setdefault("log_every_n_steps", min(max(data.steps // 20, 1), 50))
            trainer = make_trainer(hardware, data.epochs, callbacks, loggers, options)
            run_trainer(trainer, module, data, resume.path if resume else None)
            steps = trainer.global_step
        model.network.to(hardware.device)  # Lightning has moved it to the CPU
        best.restore()
        if module and has_own_test_hook([module, *given]):
            trainer.test(module, data, verbose=False)
            model.network.to(hardware.device)

        trained, model.is_final = own_seconds(), True
        earlier = resume.earlier_seconds - resume.writing_seconds if resume else 0
        # Threads spin while they wait for one that has no core, and a GPU works on meanwhile.
        is_single = hardware.threads == hardware.processes == 1 and hardware.device.type == "cpu"
        was_slowed = not is_single and was_busy(trained - started, waited_seconds() - waited)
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
        steps=steps,
        replayed=bool(module and module.is_replayed),
        cuts={split: rows.cut for split, rows in data.rows.items()},
        seconds=trained - started + earlier,
        test_seconds=test_seconds,
        peak_memory_mb=memory.megabytes,
        latency=latency,
        was_slowed=was_slowed,
    )


def prepare(
    blueprint: Blueprint, corpus: Corpus, recipe: Recipe, hardware: Hardware
) -> TextDataModule:
    """The DataModule, with the model that training starts from."""
    model = build(blueprint, corpus, recipe, hardware)
    axes = recipe.batch_size, recipe.accumulate, recipe.epochs, recipe.seed, recipe.sampling
    set_up(model, data := TextDataModule(corpus, model, *axes), recipe)
    _report_cuts(recipe.name, model.max_len, data, corpus)
    return data


def _latency(model: Model, examples: Sequence[Example]) -> float | None:
    """The median time from one text to its prediction, for those of middling length."""
    if not spec_of(examples[0]).predicts:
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
