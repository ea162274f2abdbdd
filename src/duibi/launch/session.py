"""Trains jobs in this process. Importing it loads torch."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from duibi.config import instantiate
from duibi.config.software import Software
from duibi.config.trainer_options import trainer_options
from duibi.config.user_code import fresh_imports, user_modules
from duibi.data import annotations_of
from duibi.digests import digest_data
from duibi.errors import DivergedError, UserError, failure_reason
from duibi.launch.artifacts import write_run
from duibi.launch.ddp import process_group
from duibi.launch.estimates import Stopwatch, TimedEnoughError, run_bytes
from duibi.launch.needs import Needs, RunEstimate
from duibi.launch.progress import Watch
from duibi.launch.teacher import check_teacher, teacher_predictions
from duibi.schema.environment import Environment
from duibi.schema.job import Job
from duibi.schema.record import Record
from duibi.schema.saved_model import SavedModel
from duibi.text import SegmentCache
from duibi.training.base_module import BaseModule
from duibi.training.callbacks import Observer
from duibi.training.corpus import Corpus
from duibi.training.datamodule import TextDataModule
from duibi.training.distributed import joined
from duibi.training.fit import Fitted, fit, prepare
from duibi.training.frozen import freeze
from duibi.training.hardware import Hardware, cuda_build
from duibi.training.model import Blueprint
from duibi.training.recipe import Distillation, Pruning, Recipe, build
from duibi.training.resume import Checkpointing

log = logging.getLogger(__name__)

_CHECKED_ROWS = 256
_CORPORA_KEPT = 4
_MAKE_A_CORPUS = (
    "rows",
    "documents",
    "unlabelled",
    "task",
    "method",
    "clean",
    "featurizer",
    "pretrained",
)


class TrainingSession:
    """Builds and trains jobs, and caches the features and weights that they share."""

    def __init__(self, software: Software, device: str | None = None) -> None:
        self.software, self.device = software, device
        self._corpora: dict[str, Corpus] = {}
        self._samples: dict[str, Corpus] = {}
        self._segmented = SegmentCache()
        self._needs: dict[str, Needs] = {}
        self._modules: set[str] = set()
        self._imports = ExitStack()

    def close(self) -> None:
        self._imports.close()

    def hardware(self, job: Job) -> Hardware:
        if not self._modules.issuperset(modules := user_modules(job.settings)):
            self._modules.update(modules)
            self.software.user_code(job.settings)  # of the files as they are when first run
            self._imports.enter_context(fresh_imports(job.settings))
        return instantiate.hardware(job.settings, self.device)

    def environment(self, job: Job) -> Environment:
        hardware = self.hardware(job)
        return self.software.environment(
            job,
            device=str(hardware.device),
            device_name=hardware.name,
            precision=hardware.precision,
            threads=hardware.threads,
            processes=hardware.processes,
            compile=hardware.compile,
        )

    def check(self, job: Job) -> Needs:
        """Builds the model on a few rows, so that a bad setting stops a sweep before it starts.

        It also loads libraries and pretrained weights, which the first run would be charged for.
        """
        hardware = self.hardware(job)
        trainer_options(job.settings, Path())  # a logger is no part of a job's kind
        if job.kind not in self._needs:
            size = 0
            if job.teacher:
                check_teacher(job, job.teacher)
            blueprint, recipe = _blueprint(job), _recipe(job)
            sample = {"train": job.dataset.to_fit[:_CHECKED_ROWS]}
            try:
                with hardware.session():
                    if (key := _corpus_key(job)) not in self._samples:
                        self._samples[key] = Corpus.of(sample, blueprint, like=_start(job))
                    model = build(blueprint, self._samples[key], recipe, hardware)
                    if recipe.epochs:
                        recipe.module(model.network, hardware)
                    if job.dataset.rows["train"] <= _CHECKED_ROWS:
                        model.task.check(model.rows(sample["train"]))
                size = run_bytes(job, model)
            except UserError:
                raise
            except Exception:  # not a mistake that duibi knows: it will fail its own run alone
                log.debug("Checking %s failed", job.name, exc_info=True)
            uses_gpu = instantiate.encoder_class(job.settings).uses_gpu or bool(job.teacher)
            self._needs[job.kind] = Needs(uses_gpu, size, *cuda_build())
        return self._needs[job.kind]

    def estimate(self, job: Job) -> RunEstimate | str:
        """From the first few steps on the real rows; or why the run would fail."""
        self.check(job := replace(job, settings=job.settings.unwatched()))
        hardware, stopwatch = replace(self.hardware(job), processes=1), Stopwatch()
        try:
            corpus, started = self._corpus(job, hardware), time.perf_counter()
            with suppress(TimedEnoughError):
                self.fit(job, hardware, Watch(stopwatch.advance), None)
            seconds = time.perf_counter() - started + stopwatch.seconds_left(job)
            with hardware.session():
                blueprint = _blueprint(job)
                size = run_bytes(job, build(blueprint, corpus, _recipe(job), hardware))
        except Exception as error:
            return failure_reason(error)
        return RunEstimate(seconds / self.hardware(job).processes, size)

    def train(
        self, job: Job, observer: Observer, workspace: Path | None = None
    ) -> Callable[[Path, str], Record]:
        """Trains the job, and returns a function that writes its files, given a folder and run id.

        That function does not use the device. A checkpoint is kept in `workspace` meanwhile.
        """
        self.check(job)
        environment, checkpointing = self.environment(job), None
        if workspace:
            alike = [environment.essentials(), environment.threads, environment.device_name]
            seconds = job.settings.runtime.checkpoint_seconds
            checkpointing = Checkpointing(
                job.name, workspace / "checkpoint.pt", seconds, digest_data(alike)
            )
        with process_group(job, self.hardware(job), checkpointing) as hardware:
            corpus = self._corpus(job, hardware)
            fitted = self.fit(job, hardware, observer, checkpointing)
        predicted = fitted.predictions["dev"]
        if job.dataset.spec.predicts and len(set(annotations_of(predicted))) == 1:
            said = repr(text) if (text := predicted[0].summary) else "nothing"
            log.warning("%s predicts %s for every dev row: it has not learnt", job.name, said)
        saved = SavedModel.of(job, self.software.user_code)
        return partial(write_run, job, corpus, fitted, environment, saved)

    def assist(
        self,
        job: Job,
        first: Hardware,
        rank: int,
        meeting_place: Path,
        checkpointing: Checkpointing | None,
    ) -> str | None:
        """Trains as a later rank of a DDP run, and returns why that failed, if it did."""
        try:
            # Rank 0 meets a divergence too, and reports it.
            with joined(first, rank, meeting_place) as hardware, suppress(DivergedError):
                self.fit(job, hardware, Watch(), checkpointing)
        except Exception as error:
            return failure_reason(error)
        return None

    def fit(
        self, job: Job, hardware: Hardware, observer: Observer, checkpointing: Checkpointing | None
    ) -> Fitted:
        parts = _blueprint(job), self._corpus(job, hardware), self._taught_recipe(job, hardware)
        return fit(*parts, hardware, observer, checkpointing)

    def lightning(self, job: Job) -> tuple[BaseModule, TextDataModule]:
        """The job's module and data, for a Trainer that is not duibi's."""
        hardware = self.hardware(job)
        corpus, recipe = self._corpus(job, hardware), self._taught_recipe(job, hardware)
        with hardware.session(recipe.seed or 0):
            data = prepare(_blueprint(job), corpus, recipe, hardware)
            if data.model.network.encoder.is_frozen:
                freeze(data.model, data.rows, corpus.vectors)
            return recipe.module(data.model.network, hardware), data

    def _taught_recipe(self, job: Job, hardware: Hardware) -> Recipe:
        """With its teacher's predictions, if it distils."""
        if not (job.teacher and (distil := job.settings.distil)):
            return _recipe(job)
        taught = teacher_predictions(job, job.teacher, self.software, self.device, hardware.threads)
        return replace(_recipe(job), distillation=Distillation(taught, **dict(distil)))

    def _corpus(self, job: Job, hardware: Hardware) -> Corpus:
        self._samples.clear()  # the checks are over
        if (corpus := self._corpora.pop(key := _corpus_key(job), None)) is None:
            splits = {**job.dataset.splits, "train": job.dataset.to_fit}
            with hardware.session():
                corpus = Corpus.of(splits, _blueprint(job), self._segmented, _start(job))
        self._corpora = dict([*self._corpora.items(), (key, corpus)][-_CORPORA_KEPT:])
        return corpus


def _corpus_key(job: Job) -> str:
    return digest_data([*(job.identity[part] for part in _MAKE_A_CORPUS), str(_start(job))])


def _start(job: Job) -> Path | None:
    """The folder of the model that it prunes."""
    return job.teacher.folder if job.teacher and job.settings.prune else None


def _blueprint(job: Job) -> Blueprint:
    start = _start(job)
    checkpoint = instantiate.architecture_in(start, job.settings) if start else job.checkpoint
    return instantiate.blueprint(job.settings, checkpoint, job.word_lists, job.dataset.documents)


def _recipe(job: Job) -> Recipe:
    def given(*axes: str) -> dict[str, Any]:
        return job.settings.model_dump(include=set(axes), exclude_none=True)

    return Recipe(
        instantiate.maker("model.module", job.settings.model.module, **given("lr", "warmup")),
        **given("metric", "seed", "epochs", "batch_size", "accumulate", "max_len", "sampling"),
        name=job.settings.model.name,
        vectors=job.vectors,
        trainer=partial(trainer_options, job.settings, Path("lightning_logs", job.hash[:12])),
        pruning=Pruning(start, dict(job.settings.prune or {})) if (start := _start(job)) else None,
    )
