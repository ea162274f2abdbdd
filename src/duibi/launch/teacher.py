"""A teacher's predictions on a student's training texts, made once for all who need them."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from duibi.config import instantiate
from duibi.config.software import Software
from duibi.data import Example, in_chunks
from duibi.digests import digest_data
from duibi.errors import UserError
from duibi.files import replacing
from duibi.schema.job import Job
from duibi.schema.saved_model import SavedModel
from duibi.schema.source_run import Teacher
from duibi.training.model import Model

log = logging.getLogger(__name__)


def check_teacher(job: Job, teacher: Teacher) -> None:
    saved, name = SavedModel.read(teacher.folder), f"teacher={job.settings.teacher}"
    try:
        instantiate.refuse_foreign_code(saved.config)
    except UserError as error:
        raise UserError(
            f"{name} would run code that is not part of duibi. Give a built-in model."
        ) from error
    is_paired = job.dataset.train[0].text_pair is not None
    if job.dataset.spec.distils and (saved.pair_column is not None) != is_paired:
        raise UserError(
            f"{name} reads {'single texts' if is_paired else 'pairs'}, unlike this run."
        )


def teacher_predictions(
    job: Job, teacher: Teacher, software: Software, device: str | None, threads: int
) -> list[Example]:
    """The teacher's predictions. They are kept in the user's cache, for a sweep's workers."""
    saved = SavedModel.read(teacher.folder)
    # The student's precision must not reach the teacher, since `reproduce` sets it.
    runtime = job.settings.runtime.model_copy(update={"precision": "auto", "threads": threads})
    hardware = instantiate.hardware(saved.config.model_copy(update={"runtime": runtime}), device)
    examples = job.dataset.to_fit
    texts = job.dataset.digests["train"], job.dataset.unlabelled_digest
    made_with = software.code, software.libraries, hardware.name, threads
    folder = platformdirs.user_cache_path("duibi", ensure_exists=True) / "lessons"
    file = folder / f"{digest_data([teacher.digest, texts, made_with])}.npz"
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            log.info("The teacher predicts on %s training texts", f"{len(examples):,}")
            model = instantiate.trained(teacher.folder, saved.config, saved.word_lists, hardware)
            _write(file, model, examples)
    with np.load(file) as stored:
        labels, rows = stored["labels"].tolist(), stored["rows"].tolist()
    if not labels:
        return [Example("", value=value) for [value] in rows]
    return [Example("", probabilities=dict(zip(labels, row, strict=True))) for row in rows]


def _write(file: Path, teacher: Model, examples: Sequence[Example]) -> None:
    with teacher.session():
        found = (example for chunk in in_chunks(examples) for example in teacher.predict(chunk))
        rows = [list(e.probabilities.values()) if e.probabilities else [e.value] for e in found]
    labels = np.array(teacher.task.state().get("labels", []), str)
    with replacing(file) as partial:
        np.savez(partial, labels=labels, rows=np.array(rows))
