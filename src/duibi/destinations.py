"""Writes a file or a folder where the user asks, without destroying what is there.

Empty files in the user's cache folder note the digest of each output, and the path of each file
that a run was trained on.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from os import PathLike
from pathlib import Path

import platformdirs

from duibi.digests import digest_data, digest_file
from duibi.errors import UserError

type File = str | PathLike[str]

_UNFINISHED = ".duibi-"


def protect(inputs: Iterable[Path]) -> None:
    """Marks these files, and the files in these folders, as inputs that no output replaces."""
    for path in inputs:
        with suppress(OSError, ValueError):
            _note(_protection(path.resolve(strict=True)))


class Destination:
    """An output file. It is checked when it is made, so make it before the work begins.

    It replaces a file that duibi wrote and nobody has changed, and with `overwrite` any other. It
    never replaces a protected file or one of the `inputs`, which are read only if the file exists.
    `option` names it in messages.
    """

    def __init__(
        self, file: File, overwrite: bool = False, inputs: Iterable[File] = (), option: str = ""
    ) -> None:
        self.path, self.overwrite = Path(file).expanduser(), overwrite
        self.name = f"{option} {file}".lstrip()
        with self._explaining():
            self._place = self.path.resolve()  # a link stays, and what it points to is written
            self._check_place()
            if self._files():
                self._check_inputs(Path(each).expanduser() for each in inputs)
            self._check_contents()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a temporary path to write to, which then replaces the output."""
        with self._explaining():
            if beside := None if self._is_stream else self._place.parent:
                beside.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=beside) as scratch:
                yield (partial := Path(scratch, self.path.name))
                if self._is_stream:
                    with partial.open("rb") as source, self.path.open("ab") as stream:
                        shutil.copyfileobj(source, stream)
                    return
                self._check_contents()  # it may have been edited in the meantime
                if self._place.exists():
                    shutil.copymode(self._place, partial)
                _move(partial, self._place)

    @property
    def _is_stream(self) -> bool:
        is_own = self.path.parent in (Path("/dev"), Path("/dev/fd"))  # even when it is redirected
        return is_own or self.path.is_fifo() or self.path.is_char_device()

    def _files(self) -> list[Path]:
        """Refuses existing files that may not be replaced."""
        return [self._place] if self._place.is_file() and not self._is_stream else []

    def _check_place(self) -> None:
        if self.path.is_dir():
            raise UserError(f"{self.name} is a folder. Name a file to write.")
        if not self._is_stream:
            self._check_folder(self._place.parent)

    def _check_folder(self, folder: Path) -> None:
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            fault = "is read-only" if nearest.is_dir() else "is not a folder"
            raise UserError(f"{self.name} cannot be written: {nearest} {fault}. Name another.")

    def _check_inputs(self, inputs: Iterable[Path]) -> None:
        """A folder that the user works in holds more than inputs, so it protects nothing."""
        places = {each for file in self._files() for each in (file, *file.parents)}
        for source in chain((each for each in places if _protection(each).exists()), inputs):
            holds_it = _is_within(self._place, source) and not _is_within(Path.cwd(), source)
            if holds_it or _is_within(source, self._place):
                raise UserError(
                    f"{self.name} would write over an input, {source}. Name another place."
                )

    def _check_contents(self) -> None:
        if not (self.overwrite or all(map(_is_replaceable, self._files()))):
            raise self._refusal("exists, and is not a file as duibi wrote it")

    def _refusal(self, reason: str) -> UserError:
        return UserError(
            f"{self.name} {reason}. Name another, or to replace it add --overwrite "
            "(in Python, overwrite=True)."
        )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "If it is open, close it" if isinstance(error, PermissionError) else None
            raise UserError(
                f"{self.name} cannot be written: {error.strerror or error}. "
                f"{advice or 'Name another place'}."
            ) from error


class FolderDestination(Destination):
    """An output folder. Each file that is in it already is checked as an output is."""

    @contextmanager
    def writing(self, outdated: Iterable[str] = ()) -> Iterator[Path]:
        """Yields an empty folder, whose files move into the output once they are all there.

        Of the files that were there, those named in `outdated` go, and the others stay.
        """
        is_new = not self._place.exists()
        try:
            with self._explaining():
                self._place.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=self._place) as scratch:
                    yield Path(scratch)
                    self._check_contents()
                    self._move_in(Path(scratch), set(outdated))
        finally:
            with suppress(OSError):
                if is_new:
                    self._place.rmdir()  # only if it is still empty

    def _move_in(self, scratch: Path, outdated: set[str]) -> None:
        for file in self._files():
            if file.relative_to(self._place).as_posix() in outdated:
                file.unlink()
        mode = self._place.stat().st_mode & 0o666  # safetensors would let no other user read
        for file in sorted(filter(Path.is_file, scratch.rglob("*"))):
            (place := self._place / file.relative_to(scratch)).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.chmod(mode)
            _move(file, place)

    def _files(self) -> list[Path]:
        """Apart from those of an output that is being written, or was killed."""
        files = []
        for folder, inner, names in self._place.walk():
            inner[:] = [name for name in inner if not name.startswith(_UNFINISHED)]
            files += [folder / name for name in sorted(names)]
        return files

    def _check_place(self) -> None:
        self._check_folder(self._place)

    def _check_contents(self) -> None:
        for file in () if self.overwrite else self._files():
            if not (file.is_file() and _is_replaceable(file)):
                name = file.relative_to(self._place)
                raise self._refusal(f"holds {name}, which is not a file as duibi wrote it")


def _is_within(path: Path, other: Path) -> bool:
    """Whether it is `other` or lies inside it, under any of its names."""
    with suppress(OSError, ValueError):
        whole = path.resolve()
        return any(each.samefile(other) for each in (whole, *whole.parents))
    return False


def _is_replaceable(file: Path) -> bool:
    about = file.stat()
    return bool(about.st_mode & stat.S_IWUSR) and (not about.st_size or _receipt(file).exists())


def _move(file: Path, place: Path) -> None:
    with file.open("rb+" if os.name == "nt" else "rb") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # without a receipt, the file counts as the user's own
        _note(_receipt(file))
        _protection(place).unlink(missing_ok=True)  # that of a file which is gone
    file.replace(place)


def _receipt(file: Path) -> Path:
    return platformdirs.user_cache_path("duibi") / "outputs" / digest_file(file)


def _protection(path: Path) -> Path:
    return platformdirs.user_cache_path("duibi") / "inputs" / digest_data(str(path))


def _note(note: Path) -> None:
    note.parent.mkdir(parents=True, exist_ok=True)
    note.touch()
