"""The earlier runs that a job rests on, and whether they are fit for its data."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from duibi.config.overrides import spell
from duibi.data import Dataset, DataSettings, fingerprints, repeat_key, tasks_that
from duibi.errors import UserError
from duibi.schema.source_run import SourceRun, Teacher
from duibi.training import ENCODER, MODEL, STATE
from duibi.wording import listed

if TYPE_CHECKING:
    from duibi.store.stored_run import StoredRun

log = logging.getLogger(__name__)


def find_parent(reference: str, dataset: Dataset) -> SourceRun:
    """The stored pre-training run that `model.pretrained` names."""
    parent = _find("model.pretrained", reference)
    if not parent.record.config.data.spec.leaves_encoder:
        tasks = tasks_that(lambda spec: spec.leaves_encoder, "or")
        raise UserError(
            f"model.pretrained={reference} is not a run of {tasks}. "
            "To learn from it or to prune it, give it as teacher."
        )
    if (trained_on := parent.trained_on()) is None:
        raise UserError(f"model.pretrained={reference} has lost its files. Train it again.")
    if count := _pretrained_rows(dataset, trained_on):
        log.warning(
            "%s pre-trained on %s of the %s test texts, which may flatter its scores",
            *(reference[:8], f"{count:,}", f"{dataset.rows['test']:,}"),
        )
    return SourceRun(parent.record.model_dump(), parent.folder(ENCODER), trained_on)


def is_pretrained_on(reference: str, settings: DataSettings) -> bool:
    return _find("model.pretrained", reference).record.config.data.name == settings.name


def find_teacher(reference: str, dataset: Dataset, settings: DataSettings) -> Teacher:
    record, name = (found := _find("teacher", reference)).record, f"teacher={reference}"
    folder = found.folder(MODEL)
    is_multi = "dev/micro_f1" in record.metrics
    if (record.config.data.spec, is_multi) != (dataset.spec, dataset.is_multi_label):
        raise UserError(f"{name} was trained for another task. Give a run on this data.")
    if unknown := sorted(set(dataset.labels) - _labels(folder / STATE)):
        raise UserError(
            f"{name} does not know the labels {listed(unknown)}. Give a run on this data."
        )
    theirs = record.config.data
    is_other_text = (theirs.text, theirs.text_pair) != (settings.text, settings.text_pair)
    if (
        is_other_text
        and theirs.name == settings.name
        and record.splits["test"].digest != dataset.digests["test"]
    ):
        raise UserError(
            f"{name} read other columns of {settings.name}, so its splits fell otherwise, and it "
            "may have trained on this run's test rows. Give it the same data.text."
        )
    if (trained_on := found.trained_on()) is None:
        if record.splits["train"].digest != dataset.digests["train"]:
            raise UserError(
                f"{name} does not say which rows it trained on, and they are not this run's. "
                "Train it again."
            )
        trained_on = dataset.trained_on
    # Rows that the student trains on too are an ordinary leak, which the verdict leaves out.
    seen = {
        split: int((np.isin(fingerprints(dataset.keys[split]), trained_on) > leaked).sum())
        for split, leaked in dataset.leaked.items()
    }
    if seen["test"]:
        raise UserError(
            f"{name} trained on {seen['test']:,} of this run's {dataset.rows['test']:,} test rows, "
            "and would pass their labels on. Give a teacher that was trained on the same splits"
            + _same_cut(theirs, settings)
        )
    if seen["dev"]:
        log.warning(
            "%s trained on %s of the dev rows, which flatters dev", name, f"{seen['dev']:,}"
        )
    return Teacher(record.model_dump(), folder, trained_on)


def _same_cut(theirs: DataSettings, ours: DataSettings) -> str:
    """Ends a sentence with the overrides that would give the teacher's splits."""
    keys = ("near_copies", "seed", "folds", "fold")
    other = [
        f"data.{k}={spell(getattr(theirs, k))}"
        for k in keys
        if getattr(theirs, k) != getattr(ours, k)
    ]
    return f", or give its {' '.join(other)}." if other else "."


def _pretrained_rows(dataset: Dataset, trained_on: np.ndarray) -> int:
    """The number of test rows that have a text among those that a run was `trained_on`."""
    sides = zip(*(row.texts[:1] + row.texts[-1:] for row in dataset.splits["test"]), strict=True)
    first, last = (np.isin(fingerprints(map(repeat_key, texts)), trained_on) for texts in sides)
    return int((first | last).sum())


def _labels(state: Path) -> set[str]:
    try:
        task = json.loads(state.read_bytes())["task"]
    except (OSError, ValueError) as error:
        raise UserError(f"{state} is missing or damaged. Train the teacher again.") from error
    return {*task.get("labels", ()), *task.get("types", ())}


def _find(key: str, reference: str) -> StoredRun:
    from duibi.store.stored_run import StoredRun  # loads MLflow

    return StoredRun.find(key, reference)
