"""One run's files, on this machine or in remote storage."""

import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from duibi.errors import UserError
from duibi.store.faults import NotFoundError, store_errors


class Artifacts:
    """The artifacts of one MLflow run.

    A file that is not found is lost, which is a UserError. Any other fault is a StoreError.
    """

    def __init__(
        self,
        uri: str,
        run_hash: str,
        tracking_uri: str | None = None,
        advice: str = "Train it again.",
    ) -> None:
        """`advice` is what to do about a lost file."""
        self.uri, self.hash, self._tracking_uri, self._advice = uri, run_hash, tracking_uri, advice
        is_local = uri.startswith("file:") or Path(uri).is_absolute()
        self.folder = Path(local_file_uri_to_path(uri)) if is_local else None

    def names(self, folder: str = "") -> set[str]:
        """The names of the entries directly in one of the run's folders."""
        try:
            with self._reaching():
                if self.folder is None:
                    listed = self._repository.list_artifacts(folder or None)
                    return {posixpath.basename(file.path) for file in listed}
                try:
                    return {path.name for path in (self.folder / folder).iterdir()}
                except FileNotFoundError, NotADirectoryError:
                    return set()
        except NotFoundError:
            return set()

    def has(self, name: str) -> bool:
        folder, file = posixpath.split(name)
        return not file or file in self.names(folder)

    def require(self, *names: str) -> None:
        """Raises unless the run has these files."""
        if lost := sorted(set(names) - self.names()):
            raise self._lost(lost[0])

    @contextmanager
    def open(self, name: str) -> Iterator[Path]:
        """A file or a folder: where it lies if that is on this machine, or a temporary copy."""
        # Listed first, since a server in front of S3 answers 500 to the download of a lost file.
        if not self.has(name):
            raise self._lost(name)
        if self.folder:
            yield self.folder.resolve() / name
            return
        # Windows cannot delete weights that are still mapped.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                with self._reaching():
                    path = Path(self._repository.download_artifacts(name, scratch))
            except NotFoundError as error:
                raise self._lost(name) from error
            yield path

    def add(self, file: Path, folder: str | None = None) -> None:
        """Stores one file, whole or not at all."""
        with self._reaching():
            self._repository.log_artifact(str(file), folder)

    def add_text(self, name: str, text: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            (file := Path(scratch, name)).write_text(text, encoding="utf-8")
            self.add(file)

    def add_all(self, source: Path) -> None:
        """Stores all that is in `source`, and leaves that as it is."""
        with self._reaching():
            if self.folder:
                shutil.copytree(source, self.folder, copy_function=_link, dirs_exist_ok=True)
            else:
                self._repository.log_artifacts(str(source))

    def delete(self, name: str) -> None:
        if self.has(name):
            with self._reaching():
                self._repository.delete_artifacts(name)

    @cached_property
    def _repository(self) -> ArtifactRepository:
        return get_artifact_repository(self.uri, self._tracking_uri)

    def _reaching(self) -> AbstractContextManager[None]:
        # The library of each kind of storage has errors of its own.
        return store_errors(f"The storage at {self.folder or self.uri}", (Exception,))

    def _lost(self, name: str) -> UserError:
        return UserError(
            f"The run {self.hash[:12]} has lost its {name}, which was in "
            f"{self.folder or self.uri}. {self._advice}"
        )


def _link(source: str, target: str) -> None:
    """Hard-links a file, which takes no room, or copies it where the file system cannot."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
    sync(Path(target))


def sync(file: Path) -> None:
    """Waits for the disk, so that a power cut cannot empty a finished run's file."""
    with file.open("ab") as opened:
        os.fsync(opened.fileno())
