"""A stored run that another starts from, or learns from."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import platformdirs
from filelock import FileLock

from duibi.errors import UserError, blaming
from duibi.files import replacing
from duibi.schema.record import RECORD, TRAINED_ON, Record
from duibi.store.artifact_store import Artifacts
from duibi.store.faults import store_errors
from duibi.store.integrity import bad_files, check_folder
from duibi.store.store import Store
from duibi.store.weights import keep_weights


@dataclass(frozen=True)
class StoredRun:
    origin: str  # opens its errors, as in "teacher=HASH:"
    record: Record
    files: Artifacts

    @classmethod
    def find(cls, key: str, reference: str) -> Self:
        """The run that a hash, a run id or the folder of its files names."""
        with blaming(origin := f"{key}={reference}:"):
            if (folder := Path(reference)).is_dir():
                record = Record.read(folder / RECORD)
                return cls(origin, record, Artifacts(folder.resolve().as_uri(), record.hash))
            run = (store := Store.open()).find(reference)
            keep_weights(store, run)  # others now rest on them
            return cls(origin, store.record(run), store.files(run))

    def folder(self, name: str) -> Path:
        """Its model or its encoder, checked. A remote one is copied to the user's cache."""
        with blaming(self.origin):
            if self.files.folder:
                with self._checked(name) as folder:
                    return folder
            kept = platformdirs.user_cache_path("duibi") / "runs" / self.record.run_id / name
            with store_errors(f"The cache {kept}"), FileLock(kept.with_suffix(".lock")):
                if not kept.exists() or bad_files(kept, self.record):
                    with self._checked(name) as folder, replacing(kept) as partial:
                        shutil.move(folder, partial)
                        shutil.rmtree(kept, ignore_errors=True)
            return kept

    def trained_on(self) -> np.ndarray | None:
        """The fingerprints of its training texts, which a run of 0.1.0 lacks."""
        if not self.files.has(TRAINED_ON):
            return None
        with blaming(self.origin), self.files.open(TRAINED_ON) as path:
            try:
                return np.load(path)
            except (OSError, ValueError, EOFError) as error:
                raise UserError(f"Its {TRAINED_ON} is damaged. Delete and retrain it.") from error

    @contextmanager
    def _checked(self, name: str) -> Iterator[Path]:
        with self.files.open(name) as folder:
            check_folder(folder, self.record)
            yield folder
