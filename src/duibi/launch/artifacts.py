"""What a trained run leaves: its record, its model, its predictions and its picture."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import OmegaConf

from duibi.analysis import pictures
from duibi.checksums import write_checksums
from duibi.config.overrides import recorded_overrides
from duibi.schema.environment import Environment
from duibi.schema.job import Job
from duibi.schema.record import (
    RECORD,
    TRAINED_ON,
    Cost,
    Pretrained,
    Record,
    Split,
    Training,
    predictions_file,
    rows_file,
    write_lines,
)
from duibi.schema.saved_model import SavedModel
from duibi.schema.settings import FILE_KEYS, paths_in
from duibi.training import ENCODER, MODEL, STATE, WEIGHTS
from duibi.training.corpus import Corpus
from duibi.training.fit import Fitted


def write_run(
    job: Job,
    corpus: Corpus,
    fitted: Fitted,
    environment: Environment,
    saved: SavedModel,
    folder: Path,
    run_id: str,
) -> Record:
    fitted.model.save(folder / MODEL)
    network = fitted.model.network
    fitted.model.task.export(network.encoder, network.head, folder / ENCODER)
    size = sum((folder / MODEL / name).stat().st_size for name in (WEIGHTS, STATE))
    teacher, trained_on = job.teacher, job.dataset.trained_on
    if earlier := job.parent if job.dataset.spec.leaves_encoder else teacher:
        trained_on = np.union1d(trained_on, earlier.trained_on)
    np.save(folder / TRAINED_ON, trained_on)
    saved.write(folder / MODEL)
    sums = {part.name: write_checksums(part) for part in folder.iterdir() if part.is_dir()}
    row_seconds = corpus.row_seconds + fitted.test_seconds / job.dataset.rows["test"]
    record = Record(
        hash=job.hash,
        run_id=run_id,
        name=job.name,
        config=job.settings,
        overrides=recorded_overrides(job.overrides),
        rows=job.dataset.rows,
        seen=job.dataset.seen,
        splits=_splits(job, fitted),
        pretrained=_pretrained(job),
        folds_group=job.group if job.dataset.folds else None,
        places=_places(job),
        teacher=Record.model_validate(teacher.record) if teacher else None,
        training=Training(
            best_epoch=fitted.best_epoch,
            steps=fitted.steps,
            replayed=fitted.replayed,
            max_len=fitted.model.max_len,
            unknown_share=corpus.features["dev"].unknown_share,
            parameters=sum(weight.numel() for weight in fitted.model.network.parameters()),
        ),
        metrics=_metrics(job, fitted),
        cost=Cost(
            train_seconds=round(corpus.seconds + fitted.seconds, 3),
            feature_seconds=round(corpus.seconds, 3),
            peak_memory_mb=round(fitted.peak_memory_mb, 1),
            rows_per_second=round(1 / row_seconds, 1),
            latency_ms=fitted.latency and round(1000 * fitted.latency, 3),
            model_mb=round(size / 1e6, 4),
            shared_device=True if job.settings.runtime.runs_per_device > 1 else None,
            busy_machine=fitted.was_slowed or None,
        ),
        weights_sha256=sums[MODEL][WEIGHTS],
        environment=environment,
    )
    _write_rows(folder, job, fitted)
    last = job.dataset.labelled[-1]
    title = f"{job.settings.model.name} on {last}"
    texts = {
        **pictures(job.dataset.splits[last], fitted.predictions[last], title),
        "config.yaml": OmegaConf.to_yaml(job.settings.model_dump()),
        RECORD: record.model_dump_json(indent=2),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    return record


def _splits(job: Job, fitted: Fitted) -> dict[str, Split]:
    files, readings = job.settings.data.files, job.dataset.readings
    return {
        split: Split(
            digest=digest,
            path=str(files[split].resolve()) if split in files and files[split].exists() else None,
            skipped=len(readings[split].skipped) if split in readings else 0,
            truncated=fitted.cuts[split].truncated,
            lost_share=fitted.cuts[split].lost_share,
        )
        for split, digest in job.dataset.digests.items()
    }


def _places(job: Job) -> dict[str, Any]:
    named, places = job.settings.params(), dict[str, Any]()
    for key in FILE_KEYS:
        paths = paths_in(value := named.get(key))
        if paths and all(map(Path.exists, paths)):
            whole = [str(path.resolve()) for path in paths]
            places[key] = whole if isinstance(value, list) else whole[0]
    return places


def _pretrained(job: Job) -> Pretrained | None:
    if (checkpoint := job.checkpoint) is None:
        return None
    path = None if checkpoint.revision or job.parent else str(checkpoint.folder.resolve())
    run = Record.model_validate(job.parent.record) if job.parent else None
    return Pretrained(digest=checkpoint.digest, revision=checkpoint.revision, path=path, run=run)


def _metrics(job: Job, fitted: Fitted) -> dict[str, float]:
    scored = {
        split: (job.dataset.splits[split], rows)
        for split, rows in fitted.predictions.items()
        if split in job.dataset.labelled
    }
    leaked = job.dataset.leaked["test"]
    if "test" in scored and any(leaked) and not all(leaked):
        gold, predicted = (
            [row for row, seen in zip(rows, leaked, strict=True) if not seen]
            for rows in scored["test"]
        )
        scored["test_unseen"] = gold, predicted
    return {
        f"{split}/{name}": score
        for split, (gold, predicted) in scored.items()
        for name, score in fitted.model.task.all_scores(gold, predicted).items()
    }


def _write_rows(folder: Path, job: Job, fitted: Fitted) -> None:
    dataset = job.dataset
    for split, predictions in fitted.predictions.items():
        groups = dataset.test_groups if split == "test" else [row.group for row in predictions]
        golds, task = dataset.splits[split], fitted.model.task
        own = task.row_scores(golds, predictions) if split in dataset.labelled else {}
        rows = enumerate(zip(golds, predictions, groups, dataset.leaked[split], strict=True))
        write_lines(
            folder / predictions_file(split),
            (
                {
                    "line": gold.line,
                    "gold": gold.annotation,
                    "in_train": seen,
                    **replace(predicted, group=group).content(),
                    **({"scores": {name: own[name][row] for name in own}} if own else {}),
                }
                for row, (gold, predicted, group, seen) in rows
            ),
        )
    for split in job.settings.data.files if job.settings.data.keep_rows else ():
        kept = dataset.readings[split].examples
        write_lines(
            folder / rows_file(split),
            (e.content() | ({"time": e.time.isoformat()} if e.time else {}) for e in kept),
        )
