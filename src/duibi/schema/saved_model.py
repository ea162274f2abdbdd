"""The description that makes a run's model folder enough to predict from."""

from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Self

from pydantic import BaseModel

from duibi.data import Columns, DataSettings
from duibi.data.columns import Column
from duibi.errors import UserError
from duibi.schema.job import Job
from duibi.schema.lightning import TrainerSettings
from duibi.schema.record import FORMAT
from duibi.schema.settings import Settings, WordLists
from duibi.training import MODEL

DESCRIPTION = "model.json"


class SavedModel(BaseModel):
    format: int = FORMAT
    config: Settings
    text_column: Column | list[Column] | None
    pair_column: Column | None = None
    option_columns: Column | list[Column] | None = None
    label_columns: list[Column] = []
    columns: list[Column] = []  # all of the training file's, so that none is taken for another
    word_lists: WordLists = {}
    user_code: dict[str, str]
    accuracy: float | None = None  # at which an export abstains

    @classmethod
    def of(cls, job: Job, digest_code: Callable[[Settings], dict[str, str]]) -> Self:
        """Describes a job's model, without the settings that predicting has no use for."""
        columns = job.dataset.readings["train"].columns
        kept = job.settings.data.model_dump(include={"annotations"})
        bare = {"data": DataSettings(**kept), "trainer": TrainerSettings(), "callbacks": None}
        return cls(
            config=(config := job.settings.model_copy(update=bare)),
            text_column=texts if len(texts := columns.of("text")) > 1 else texts[0],
            pair_column=None if job.dataset.spec.reads_corpus else columns.text_pair,
            option_columns=columns.of("options") or None,
            label_columns=columns.of("label"),
            columns=list(columns.every),
            word_lists=job.word_lists,
            user_code=digest_code(config),
        )

    def exported(self, accuracy: float | None) -> Self:
        """A copy for an export, without the paths of the machine that trained it."""
        config = self.config.model_dump()
        model = config["model"]
        places = [(model, "pretrained"), (model, "vectors"), (config, "teacher")]
        places += [(config["clean"], "stop_words")]
        if "dictionary" in self.word_lists:
            places.append((model["featurizer"], "dictionary"))
        for part, key in places:
            if isinstance(part.get(key), str):
                part[key] = PurePath(part[key]).name or "model"
        return self.model_copy(update={"config": Settings.checked(config), "accuracy": accuracy})

    @property
    def trained_on(self) -> Columns:
        rest = self.label_columns, self.pair_column, self.option_columns
        return Columns(self.text_column or 0, *rest, every=self.columns)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / DESCRIPTION).read_bytes())
        except (OSError, ValueError) as error:
            raise UserError(
                f"{folder / DESCRIPTION} is missing or damaged. Give a run's hash, "
                f"or a whole copy of its {MODEL} folder."
            ) from error

    def write(self, folder: Path) -> None:
        (folder / DESCRIPTION).write_text(self.model_dump_json(indent=2), encoding="utf-8")
