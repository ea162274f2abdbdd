"""An export's SHA256SUMS, as `sha256sum --check` reads it."""

from collections.abc import Collection
from pathlib import Path

from duibi.digests import digest_file
from duibi.errors import UserError

CHECKSUMS, MLMODEL = "SHA256SUMS", "MLmodel"
_ADVICE = "Copy the folder again, or export the run again."


def write_checksums(folder: Path) -> None:
    lines = [f"{digest_file(file)}  {file.name}\n" for file in sorted(folder.iterdir())]
    (folder / CHECKSUMS).write_text("".join(lines), "ascii", newline="")


def read_checksums(folder: Path) -> dict[str, str]:
    """By file name. A run's own model folder has none."""
    if not any((folder / name).exists() for name in (CHECKSUMS, MLMODEL)):
        return {}
    try:
        lines = (folder / CHECKSUMS).read_text("ascii").splitlines()
        sums = {name: digest for digest, name in map(str.split, lines)}
    except OSError, ValueError:
        sums = {}
    if "state.json" not in sums or any(len(digest) != 64 for digest in sums.values()):
        raise UserError(f"{folder / CHECKSUMS} is missing or damaged. {_ADVICE}")
    return sums


def verify(folder: Path, sums: dict[str, str], names: Collection[str]) -> None:
    for file in (folder / name for name in sums if name in names):
        if not file.is_file():
            raise UserError(f"{file} is missing. {_ADVICE}")
        if digest_file(file) != sums[file.name]:
            raise UserError(f"{file} is damaged: it has changed since it was exported. {_ADVICE}")
