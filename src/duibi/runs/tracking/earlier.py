"""A stored run that another starts from."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import platformdirs
from mlflow.entities import Run

from duibi.data import Dataset, Example, fingerprints
from duibi.errors import UserError
from duibi.runs.record import TRAINED_ON, Record
from duibi.runs.tracking.store import Store, local_folder


@dataclass(frozen=True)
class Earlier:
    store: Store
    run: Run
    record: Record

    @classmethod
    def find(cls, key: str, reference: str) -> Self:
        try:
            run = (store := Store.open()).find(reference)
            return cls(store, run, store.record(run))
        except UserError as error:
            raise UserError(f"{key}={reference}: {error}") from error

    def folder(self, name: str) -> Path:
        """One that lasts, so a server's is copied to the user's cache."""
        kept = platformdirs.user_cache_path("duibi") / "runs" / self.run.info.run_id / name
        if local_folder(self.run):
            with self.store.artifact(self.run, name) as path:
                return path
        if not kept.is_dir():
            kept.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
                whole = self.store.client.download_artifacts(self.run.info.run_id, name, scratch)
                with suppress(OSError):  # another process was quicker
                    Path(whole).rename(kept)
        return kept

    def read_of(self, dataset: Dataset, split: str) -> int:
        """How many of these rows have a text that it pre-trained on."""
        with self.store.artifact(self.run, TRAINED_ON) as path:
            trained_on = np.load(path)
        texts = (Example(row.text).key for row in dataset.splits[split])
        return int(np.isin(fingerprints(texts), trained_on).sum())
