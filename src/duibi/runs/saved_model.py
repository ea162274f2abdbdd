"""The description that makes a run's model folder enough to predict from."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from duibi.data import DataSettings
from duibi.errors import UserError
from duibi.runs.config.settings import Settings
from duibi.runs.record import FORMAT

MODEL = "model"
_DESCRIPTION = "model.json"


class SavedModel(BaseModel):
    format: int = FORMAT
    config: Settings
    text_column: str | None
    user_code: dict[str, str]

    @classmethod
    def of(
        cls, settings: Settings, text_column: str | int | None, user_code: dict[str, str]
    ) -> Self:
        config = settings.model_copy(update={"data": DataSettings()})
        name = text_column if isinstance(text_column, str) else None
        return cls(config=config, text_column=name, user_code=user_code)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / _DESCRIPTION).read_bytes())
        except (OSError, ValueError) as error:
            raise UserError(
                f"{folder / _DESCRIPTION} is missing or damaged. Give a run's hash, "
                f"or a whole copy of its {MODEL} folder."
            ) from error

    def write(self, folder: Path) -> None:
        (folder / _DESCRIPTION).write_text(self.model_dump_json(indent=2), encoding="utf-8")
