"""Holds a run's checkpoint while it trains, and then its files until the store has them."""

import json
import shutil
from pathlib import Path

from duibi.errors import UserError
from duibi.files import replacing
from duibi.schema.environment import Environment
from duibi.schema.job import Job
from duibi.schema.record import RECORD, Record
from duibi.store.artifact_store import Artifacts, sync
from duibi.store.integrity import check_run
from duibi.store.tracker import Curves


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder, self.checkpoint = folder, folder / "checkpoint.pt"
        self.draft = folder / "draft"  # the files as they are written
        self.finished = folder / "finished"  # the same, once they are whole
        self._curves = folder / "curves.json"

    def start_draft(self) -> None:
        for folder in (self.draft, self.finished):
            shutil.rmtree(folder, ignore_errors=True)
        self.draft.mkdir(parents=True)

    def drop_draft(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)

    def keep(self, curves: Curves) -> None:
        """Makes the draft finished, after which no interruption costs the training."""
        self._curves.write_text(json.dumps(curves), "ascii")
        for file in filter(Path.is_file, [self._curves, *self.draft.rglob("*")]):
            shutil.copymode(self._curves, file)  # safetensors would let no other user read
            sync(file)
        self.draft.rename(self.finished)
        self.checkpoint.unlink(missing_ok=True)

    def record(self) -> Record | None:
        """The record among the finished files, if there are any."""
        try:
            return Record.read(self.finished / RECORD)
        except UserError:
            return None

    def adopt(
        self, job: Job, environment: Environment, run_id: str
    ) -> tuple[Record, Curves] | None:
        """Gives finished files to a new run, if they are intact and from such an environment."""
        record = self.record()
        if not record or record.environment.essentials() != environment.essentials():
            return None
        if record.config.data.keep_rows != job.settings.data.keep_rows:
            return None
        try:
            check_run(Artifacts(self.finished.as_uri(), record.hash), record)
            curves = json.loads(self._curves.read_bytes())
        except UserError, OSError, ValueError:
            return None
        record = record.model_copy(update={"run_id": run_id})
        with replacing(self.finished / RECORD) as file:
            file.write_text(record.model_dump_json(indent=2), encoding="utf-8")
            sync(file)
        return record, curves

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
