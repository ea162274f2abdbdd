"""A stored run that a job starts from, or learns from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from duibi.digests import digest_data
from duibi.errors import UserError
from duibi.schema.settings import Settings


@dataclass(frozen=True, eq=False)
class SourceRun:
    record: dict[str, Any]
    folder: Path  # of its encoder, or a teacher's of its model
    trained_on: np.ndarray


class Teacher(SourceRun):
    @property
    def digest(self) -> str:
        return teacher_digest(self.record)

    def as_start(self, settings: Settings) -> Settings:
        """The settings of a run that prunes this teacher, whose model and cleaning it takes."""
        own = Settings.checked(self.record["config"])
        if {each.model.encoder["_target_"] for each in (own, settings)} != {"duibi.encoders.Bert"}:
            raise UserError(
                f"prune is for BERT and its relatives, but the teacher is model={own.model.name} "
                f"and this run model={settings.model.name}."
            )
        if own.model.method or settings.model.method or own.data.spec.leaves_encoder:
            raise UserError("A pre-training, or a model for few labels, cannot be pruned.")
        parts = own.model.model_dump(include={"featurizer", "encoder", "pretrained", "revision"})
        parts["encoder"]["dropout"] = settings.model.encoder.get("dropout")
        task = settings.task if own.data.spec.decoding else own.task  # only its decoding
        model = settings.model.model_copy(update=parts)
        return settings.model_copy(update={"model": model, "clean": own.clean, "task": task})


def teacher_digest(record: dict[str, Any]) -> str:
    return digest_data([record["hash"], record["weights_sha256"]])
