"""Trains a job in this process, and writes its files to a folder. Importing it loads torch."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from duibi.analysis import confusion_svg
from duibi.data import Example
from duibi.digests import digest_data, digest_file
from duibi.errors import UserError
from duibi.metrics import confusion
from duibi.runs import assemble
from duibi.runs.environment import Environment, Software
from duibi.runs.plan import Job
from duibi.runs.record import RECORD, Cost, Pretrained, Record, Split, Training
from duibi.runs.saved_model import MODEL, SavedModel
from duibi.training.callbacks import Observer
from duibi.training.datamodule import Corpus
from duibi.training.fit import Fitted, Recipe, build, fit
from duibi.training.model import WEIGHTS

log = logging.getLogger(__name__)

_REHEARSAL_ROWS = 16
_CORPORA_KEPT = 4


class Worker:
    def __init__(self, software: Software) -> None:
        self.software = software
        self._corpora: dict[str, Corpus] = {}
        self._rehearsed: set[str] = set()
        self._reported: set[str] = set()

    def environment(self, job: Job) -> Environment:
        hardware = assemble.hardware(job.settings)
        return self.software.environment(
            job.settings,
            device=str(hardware.device),
            device_name=hardware.name,
            precision=hardware.precision,
            threads=hardware.threads,
        )

    def rehearse(self, job: Job) -> None:
        """Builds the model on a few rows, so that a bad setting stops a sweep before it starts.

        It also loads libraries and pretrained weights, which the first run would be charged for.
        """
        varying = dict.fromkeys(["rows", "seed", "lr", "warmup", "batch_size", "epochs"])
        key = digest_data([job.identity | varying, job.settings.runtime.model_dump()])
        if key in self._rehearsed:
            return
        self._rehearsed.add(key)
        blueprint, recipe = assemble.blueprint(job.settings, job.checkpoint), _recipe(job)
        hardware = assemble.hardware(job.settings)
        sample = {"train": job.dataset.splits["train"][:_REHEARSAL_ROWS]}
        with hardware.session():
            try:
                corpus = Corpus.of(sample, blueprint.featurizer())
                recipe.module(build(blueprint, corpus, recipe, hardware).network, hardware)
            except TypeError as error:
                raise UserError(f"model={job.settings.model.name}: {error}") from error

    def train(self, job: Job, run_id: str, folder: Path, observer: Observer) -> Record:
        blueprint = assemble.blueprint(job.settings, job.checkpoint)
        hardware = assemble.hardware(job.settings)
        key = digest_data([job.identity[part] for part in ("rows", "featurizer", "pretrained")])
        with hardware.session():
            corpus = self._corpora.pop(key, None) or Corpus.of(
                job.dataset.splits, blueprint.featurizer()
            )
        self._corpora = dict([*self._corpora.items(), (key, corpus)][-_CORPORA_KEPT:])
        fitted = fit(blueprint, corpus, _recipe(job), hardware, observer)

        fitted.model.save(folder / MODEL)
        columns = job.dataset.readings["train"].columns
        SavedModel.of(job.settings, hardware.precision, columns.text).write(folder / MODEL)
        record = self._record(job, run_id, corpus, fitted, digest_file(folder / MODEL / WEIGHTS))
        _write_reports(job, record, fitted, folder)
        self._report_cuts(job, record)
        return record

    def _record(self, job: Job, run_id: str, corpus: Corpus, fitted: Fitted, sha: str) -> Record:
        dataset, checkpoint, files = job.dataset, job.checkpoint, job.settings.data.files
        splits = {
            split: Split(
                digest=digest,
                path=str(files[split].resolve()) if split in files else None,
                skipped=len(dataset.readings[split].skipped) if split in dataset.readings else 0,
                truncated=fitted.truncated[split],
            )
            for split, digest in dataset.digests.items()
        }
        pretrained = None
        if checkpoint:
            path = None if checkpoint.revision else str(checkpoint.folder.resolve())
            pretrained = Pretrained(
                digest=checkpoint.digest, revision=checkpoint.revision, path=path
            )
        return Record(
            hash=job.hash,
            run_id=run_id,
            name=job.name,
            config=job.settings,
            rows=dataset.rows,
            splits=splits,
            pretrained=pretrained,
            training=Training(
                best_epoch=fitted.best_epoch,
                steps=fitted.steps,
                max_len=fitted.model.max_len,
                unknown_share=corpus.features["dev"].unknown_share,
                parameters=sum(weight.numel() for weight in fitted.model.network.parameters()),
            ),
            metrics=_metrics(job, fitted),
            cost=Cost(
                train_seconds=corpus.seconds + fitted.seconds,
                feature_seconds=corpus.seconds,
                peak_memory_mb=fitted.peak_memory_mb,
            ),
            weights_sha256=sha,
            environment=self.environment(job),
        )

    def _report_cuts(self, job: Job, record: Record) -> None:
        training = record.training
        if training.max_len is None:
            return
        cuts = ", ".join(f"{split.truncated:,} {name}" for name, split in record.splits.items())
        note = f"{job.settings.model.name}: max_len={training.max_len} truncated {cuts} rows"
        if training.unknown_share is not None:
            note += f"; {training.unknown_share:.1%} of dev tokens are unknown"
        if note not in self._reported:
            self._reported.add(note)
            log.info("%s", note)


def _recipe(job: Job) -> Recipe:
    def given(*axes: str) -> dict[str, Any]:
        return job.settings.model_dump(include=set(axes), exclude_none=True)

    return Recipe(
        assemble.maker("model.module", job.settings.model.module, **given("lr", "warmup")),
        **given("metric", "seed", "epochs", "batch_size", "accumulate", "max_len"),
    )


def _metrics(job: Job, fitted: Fitted) -> dict[str, float]:
    scored = {
        split: (job.dataset.splits[split], rows) for split, rows in fitted.predictions.items()
    }
    leaked = job.dataset.leaked["test"]
    if any(leaked) and not all(leaked):
        gold, predicted = (
            [row for row, seen in zip(rows, leaked, strict=True) if not seen]
            for rows in scored["test"]
        )
        scored["test_unseen"] = gold, predicted
    return {
        f"{split}/{name}": score
        for split, (gold, predicted) in scored.items()
        for name, score in fitted.model.task.score(gold, predicted).items()
    }


def _write_reports(job: Job, record: Record, fitted: Fitted, folder: Path) -> None:
    for split, predicted in fitted.predictions.items():
        gold = job.dataset.splits[split]
        with (folder / f"predictions_{split}.jsonl").open("w", encoding="utf-8") as file:
            for row in zip(gold, predicted, job.dataset.leaked[split], strict=True):
                file.write(json.dumps(_prediction(*row), ensure_ascii=False) + "\n")
    matrix = confusion(_labels(job.dataset.splits["test"]), _labels(fitted.predictions["test"]))
    texts = {
        "confusion_matrix.svg": confusion_svg(matrix, f"{job.settings.model.name} on test"),
        "config.yaml": OmegaConf.to_yaml(job.settings.model_dump()),
        RECORD: record.model_dump_json(indent=2),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def _prediction(gold: Example, predicted: Example, in_train: bool) -> dict[str, Any]:
    return {"line": gold.line, "gold": gold.label, "in_train": in_train, **predicted.content()}


def _labels(examples: Sequence[Example]) -> list[str]:
    return [example.label or "" for example in examples]
