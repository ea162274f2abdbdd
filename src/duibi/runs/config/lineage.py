"""The earlier runs that a job rests on, and whether they are fit for its data."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from duibi.data import Dataset, Example, fingerprints
from duibi.digests import digest_data
from duibi.errors import UserError
from duibi.runs.config.settings import Settings
from duibi.training import ENCODER, MODEL, WEIGHTS
from duibi.wording import listed

if TYPE_CHECKING:
    from duibi.runs.tracking.earlier import Earlier

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Teacher:
    record: dict[str, Any]
    folder: Path  # of its model
    trained_on: np.ndarray

    @property
    def digest(self) -> str:
        return teacher_digest(self.record)

    def as_start(self, settings: Settings) -> Settings:
        """A pruned model is its teacher's, down to how it reads a text."""
        own = Settings.checked(self.record["config"])
        if {each.model.encoder["_target_"] for each in (own, settings)} != {"duibi.encoders.Bert"}:
            raise UserError(
                f"prune is for BERT and its relatives, but the teacher is model={own.model.name} "
                f"and this run model={settings.model.name}."
            )
        parts = own.model.model_dump(include={"featurizer", "encoder", "method", "pretrained"})
        model = settings.model.model_copy(update=parts)
        return settings.model_copy(update={"model": model, "clean": own.clean, "task": own.task})


def teacher_digest(record: dict[str, Any]) -> str:
    return digest_data([record["hash"], record["weights_sha256"]])


def find_parent(reference: str, dataset: Dataset) -> tuple[dict[str, Any], Path]:
    """A pre-training run's record, and the folder of its encoder."""
    parent = _find("model.pretrained", reference)
    if parent.record.config.data.annotations != "raw":
        raise UserError(
            f"model.pretrained={reference} is not a run of task=pretrain. "
            "To learn from it or to prune it, give it as teacher."
        )
    texts = fingerprints(Example(row.text).key for row in dataset.splits["test"])
    if count := int(np.isin(texts, parent.trained_on()).sum()):  # type: ignore[arg-type]
        log.warning(
            "%s pre-trained on %s of the %s test texts, which may flatter its scores",
            *(reference[:8], f"{count:,}", f"{len(texts):,}"),
        )
    return parent.record.model_dump(), parent.file(ENCODER)


def find_teacher(reference: str, dataset: Dataset) -> Teacher:
    record, name = (found := _find("teacher", reference)).record, f"teacher={reference}"
    if not (found.file(MODEL) / WEIGHTS).exists():
        raise UserError(f"{name} has no weights. Bring them back: duibi reproduce {reference}")
    is_multi = "dev/micro_f1" in record.metrics
    if (record.config.data.annotations, is_multi) != (dataset.annotations, dataset.is_multi_label):
        raise UserError(f"{name} was trained for another task. Give a run on this data.")
    if unknown := [label for label in dataset.labels if f"dev/f1/{label}" not in record.metrics]:
        raise UserError(
            f"{name} does not know the labels {listed(unknown)}. Give a run on this data."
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
            "and would pass their labels on. Give a teacher that was trained on the same splits."
        )
    if seen["dev"]:
        log.warning(
            "%s trained on %s of the dev rows, which flatters dev", name, f"{seen['dev']:,}"
        )
    return Teacher(record.model_dump(), found.file(MODEL), trained_on)


def _find(key: str, reference: str) -> "Earlier":
    from duibi.runs.tracking.earlier import Earlier  # the store is made of jobs in its turn

    return Earlier.find(key, reference)
