"""Checks a run's model and encoder folders against the digests that were recorded for them."""

from collections.abc import Collection
from pathlib import Path

from duibi.checksums import CHECKSUMS, matches, read_checksums
from duibi.errors import UserError
from duibi.schema.record import Record
from duibi.store.artifact_store import Artifacts
from duibi.store.faults import store_errors
from duibi.training import ENCODER, MODEL, WEIGHTS


def weight_folders(record: Record) -> list[str]:
    return [MODEL, ENCODER] if record.config.data.spec.leaves_encoder else [MODEL]


def bad_files(folder: Path, record: Record) -> dict[str, str]:
    """The files that are missing or have changed, each with the digest that it should have."""
    try:
        sums = read_checksums(folder)
    except UserError:
        return {CHECKSUMS: ""}
    if folder.name == MODEL:
        sums[WEIGHTS] = record.weights_sha256
    with store_errors(f"The folder {folder}"):
        return {name: digest for name, digest in sums.items() if not matches(folder / name, digest)}


def check_folder(folder: Path, record: Record, may_lack: Collection[str] = ()) -> None:
    """Raises if a file has changed, or if one is missing that is not in `may_lack`."""
    for name in bad_files(folder, record):
        advice = "Train it again."
        if name.endswith(".safetensors"):
            advice = f"To bring the weights back, run: duibi reproduce {record.hash}"
        if (folder / name).exists():
            raise UserError(
                f"The run {record.hash[:12]} is damaged: its {folder.name}/{name} has changed "
                f"since it was stored. {advice}"
            )
        if name not in may_lack:
            what = "weights" if name == WEIGHTS else f"{folder.name}/{name}"
            raise UserError(f"The run {record.hash[:12]} has no {what} any more. {advice}")


def check_run(files: Artifacts, record: Record, may_lack: Collection[str] = ()) -> None:
    for name in weight_folders(record):
        with files.open(name) as folder:
            check_folder(folder, record, may_lack)


def repair(files: Artifacts, record: Record, source: Path) -> list[str]:
    """Replaces each bad file by its twin among a reproduction's files, and returns their names."""
    repaired = []
    for part in filter(files.has, weight_folders(record)):
        with files.open(part) as folder:
            bad = bad_files(folder, record)
        for name in (name for name in bad if matches(source / part / name, bad[name])):
            files.add(source / part / name, part)
            repaired.append(f"{part}/{name}")
    return repaired
