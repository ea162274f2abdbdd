"""A stored run that another starts from, or learns from."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import platformdirs
from mlflow.entities import Run

from duibi.errors import UserError
from duibi.runs.record import RECORD, TRAINED_ON, Record
from duibi.runs.tracking.store import FAULTS, PRUNABLE, Store, local_folder


@dataclass(frozen=True)
class Earlier:
    record: Record
    home: Path | tuple[Store, Run]  # its folder, unless that is on a server

    @classmethod
    def find(cls, key: str, reference: str) -> Self:
        """`reference` may also be the folder of a run's files."""
        try:
            if (folder := Path(reference)).is_dir():
                return cls(Record.read(folder / RECORD), folder)
            run = (store := Store.open()).find(reference)
            if run.data.tags.get(PRUNABLE) == "true":  # others now rest on its weights
                store.client.set_tag(run.info.run_id, PRUNABLE, "false")
            return cls(store.record(run), local_folder(run) or (store, run))
        except UserError as error:
            raise UserError(f"{key}={reference}: {error}") from error

    def file(self, name: str) -> Path:
        """One that lasts, so a server's is copied to the user's cache. It may not exist."""
        if isinstance(self.home, Path):
            return self.home.resolve() / name
        store, run = self.home
        kept = platformdirs.user_cache_path("duibi") / "runs" / run.info.run_id / name
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            # The run may lack it, or another process may be quicker.
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch, suppress(*FAULTS):
                Path(store.client.download_artifacts(run.info.run_id, name, scratch)).rename(kept)
        return kept

    def trained_on(self) -> np.ndarray | None:
        """The fingerprints of its training texts, which a run of 0.1.0 lacks."""
        return np.load(path) if (path := self.file(TRAINED_ON)).exists() else None
