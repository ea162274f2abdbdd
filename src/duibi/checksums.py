"""The SHA256SUMS of an export or of a run's model, as `sha256sum --check` reads it."""

from collections.abc import Collection
from pathlib import Path

from duibi.digests import digest_file
from duibi.errors import UserError

CHECKSUMS, MLMODEL = "SHA256SUMS", "MLmodel"
_ADVICE = "Copy the folder again, or make it anew from its run."


def write_checksums(folder: Path) -> dict[str, str]:
    sums = {file.name: digest_file(file) for file in sorted(folder.iterdir()) if file.is_file()}
    lines = [f"{digest}  {name}\n" for name, digest in sums.items()]
    (folder / CHECKSUMS).write_text("".join(lines), "ascii", newline="")
    return sums


def read_checksums(folder: Path) -> dict[str, str]:
    """Reads the digests by file name. The model folder of a run of 0.1.0 has none."""
    if not any((folder / name).exists() for name in (CHECKSUMS, MLMODEL)):
        return {}
    try:
        lines = (folder / CHECKSUMS).read_text("ascii").splitlines()
        sums = {name: digest for digest, name in map(str.split, lines)}
    except OSError, ValueError:
        sums = {}
    is_sound = all(len(digest) == 64 and Path(name).name == name for name, digest in sums.items())
    has_weights = any(name.endswith(".safetensors") for name in sums)
    if not (is_sound and has_weights):
        raise UserError(f"{folder / CHECKSUMS} is missing or damaged. {_ADVICE}")
    return sums


def matches(file: Path, digest: str) -> bool:
    try:
        return digest_file(file) == digest
    except FileNotFoundError, IsADirectoryError:
        return False


def verify(folder: Path, sums: dict[str, str], names: Collection[str]) -> None:
    """Checks those of the named files that are listed, and refuses one that is there unlisted."""
    for file in (folder / name for name in names if sums):
        if not file.is_file():
            if file.name in sums:
                raise UserError(f"{file} is missing. {_ADVICE}")
        elif not matches(file, sums.get(file.name, "")):
            raise UserError(f"{file} is damaged: it has changed since it was written. {_ADVICE}")
