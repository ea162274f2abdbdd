"""`duibi predict`: needs a run's model folder, and neither its data nor the Hub."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from duibi.data import Checkpoint, Columns, Example, read_texts
from duibi.errors import UserError
from duibi.runs.config import assemble
from duibi.runs.config.overrides import amend
from duibi.runs.config.settings import Settings
from duibi.runs.config.user_code import fresh_imports, project_on_path
from duibi.runs.environment import Software
from duibi.runs.saved_model import MODEL, SavedModel
from duibi.runs.tracking.store import Store
from duibi.runs.tracking.weights import has_weights
from duibi.training.model import Model

_ADJUSTABLE = ("data.text", "data.header", "runtime.")
_ROWS_AT_ONCE = 8192


def predict(
    reference: str, texts: Iterable[str] | Path, overrides: Sequence[str], trust: bool
) -> Iterator[Example]:
    """In input order. A blank text comes back without a label."""
    with _model_folder(reference) as folder:
        saved = SavedModel.read(folder)
        settings = Settings.checked(amend(saved.config.model_dump(), overrides, _ADJUSTABLE))
        if isinstance(texts, Path):
            wanted = Columns(settings.data.text, header=settings.data.header)
            examples = read_texts(texts, wanted, like=Columns(saved.text_column))
        else:
            examples = [Example(text) for text in texts]
        model = _load(folder, settings, saved.user_code, trust)
    for start in range(0, len(examples), _ROWS_AT_ONCE):
        chunk = examples[start : start + _ROWS_AT_ONCE]
        filled = [example for example in chunk if example.text.strip()]
        with model.hardware.session():
            predicted = iter(model.predict(filled, model.rows(filled)) if filled else [])
        yield from (next(predicted) if example.text.strip() else example for example in chunk)


def _model_folder(reference: str) -> AbstractContextManager[Path]:
    if Path(reference).is_dir():
        return nullcontext(Path(reference))
    store = Store.open()
    run = store.find(reference)
    if store.client.list_artifacts(run.info.run_id, MODEL) and not has_weights(store, run):
        raise UserError(
            f"The weights of {reference} were not kept. "
            f"To train them again and store them, run: duibi reproduce {reference}"
        )
    return store.artifact(run, MODEL)


def _load(folder: Path, settings: Settings, user_code: dict[str, str], trust: bool) -> Model:
    if not trust:
        assemble.refuse_foreign_code(settings)
    checkpoint = Checkpoint(folder, architecture_only=True) if settings.model.pretrained else None
    with project_on_path(), fresh_imports(settings):
        now = Software().user_code(settings) if user_code else {}
        if changed := [name for name, digest in user_code.items() if now.get(name) != digest]:
            raise UserError(
                f"{', '.join(changed)} is missing or has changed since this model was trained, "
                "so its weights may mean something else. Restore that version, or train again."
            )
        hardware = replace(assemble.hardware(settings), processes=1)
        with hardware.session():
            return Model.load(assemble.blueprint(settings, checkpoint), folder, hardware)
