"""From a hash or a folder to a model that predicts."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from duibi.analysis.calibration import Calibration
from duibi.checksums import read_checksums
from duibi.config import instantiate
from duibi.config.software import Software
from duibi.config.user_code import fresh_imports, project_on_path
from duibi.digests import digest_file
from duibi.errors import UserError
from duibi.imports import importing
from duibi.schema.record import RECORD, Record
from duibi.schema.saved_model import SavedModel
from duibi.schema.settings import Settings
from duibi.training import WEIGHTS
from duibi.training.answering import Answering
from duibi.training.onnx_model import OnnxModel

if TYPE_CHECKING:
    from duibi.store.run_files import StoredFiles

CALIBRATION = "calibration.json"


def model_folder(reference: str) -> AbstractContextManager[Path]:
    return nullcontext(Path(reference)) if Path(reference).is_dir() else _stored(reference).model()


def checksums_of(reference: str) -> dict[str, str]:
    """What a folder's files should be. A run from the store is checked as it is opened."""
    if not (folder := Path(reference)).is_dir():
        return {}
    sums, run = read_checksums(folder), folder.resolve().parent
    if sums or run.name != "artifacts" or not (run / RECORD).exists():
        return sums
    # A run of 0.1.0, where it lies in its store: only the weights have a recorded digest.
    sums = {file.name: digest_file(file) for file in folder.glob("*.json")}
    return sums | {WEIGHTS: Record.read(run / RECORD).weights_sha256}


def _stored(reference: str) -> StoredFiles:
    with importing():  # MLflow, which a folder has no need of
        from duibi.store.run_files import StoredFiles

    return StoredFiles.find(reference)


def calibration_of(reference: str) -> Calibration:
    if not (folder := Path(reference)).is_dir():
        return _stored(reference).calibration()
    if not (folder / CALIBRATION).exists():
        raise UserError(
            f"{folder} has no {CALIBRATION}. Give the hash, or an export, of a run that picks one "
            "class or one option."
        )
    return Calibration.model_validate_json((folder / CALIBRATION).read_bytes())


def load_model(
    folder: Path, settings: Settings, saved: SavedModel, trust: bool, onnx: bool
) -> Answering:
    if not trust:
        instantiate.refuse_foreign_code(settings)
    with project_on_path(), fresh_imports(settings):
        now = Software().user_code(settings) if saved.user_code else {}
        if changed := [name for name, digest in saved.user_code.items() if now.get(name) != digest]:
            raise UserError(
                f"{', '.join(changed)} is missing or has changed since this model was trained, "
                "so its weights may mean something else. Restore that version, or train again."
            )
        if onnx:
            checkpoint = instantiate.architecture_in(folder, settings)
            outline = instantiate.outline(settings, checkpoint, saved.word_lists)
            return OnnxModel(outline, folder, settings.runtime.threads)
        if not find_spec("torch"):
            raise UserError("This needs torch, which is not installed. Install duibi in full.")
        with importing():
            return instantiate.trained(
                folder, settings, saved.word_lists, instantiate.hardware(settings)
            )
