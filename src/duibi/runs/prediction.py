"""`duibi predict`: needs a run's model folder, and neither its data nor the Hub."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from itertools import tee
from pathlib import Path

import numpy as np

from duibi.data import Checkpoint, Example, Inputs, in_chunks, open_inputs
from duibi.data.annotated import AnnotatedInputs
from duibi.data.formats import Expected, open_table
from duibi.data.spreadsheets import Row, check_output, write_rows
from duibi.errors import UserError
from duibi.runs.config import assemble
from duibi.runs.config.overrides import amend
from duibi.runs.config.settings import Settings
from duibi.runs.config.user_code import fresh_imports, project_on_path
from duibi.runs.environment import Software
from duibi.runs.saved_model import MODEL, SavedModel
from duibi.runs.tracking.store import Store
from duibi.runs.tracking.weights import has_weights
from duibi.tasks import Task
from duibi.training.model import Model

_READING = ("data.text", "data.options", "data.header", "data.sheet", "runtime.")
_DECODING = "decoding beams length_penalty no_repeat temperature top_k top_p seed max_output"
_ADDED = ("prediction", "probability")
_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 8192, 4_000_000


class Predictor:
    """Predictions come in input order, as the rows are read. A blank text gets no label."""

    def __init__(self, reference: str, overrides: Sequence[str], trust: bool) -> None:
        with _model_folder(reference) as folder:
            self.saved = SavedModel.read(folder)
            writes = self.saved.config.data.annotations == "outputs"
            adjustable = _READING + tuple(f"task.{name}" for name in _DECODING.split() if writes)
            config = amend(self.saved.config.model_dump(), overrides, adjustable)
            self.settings = Settings.checked(config)
            self.model = _load(folder, self.settings, self.saved, trust)

    def on_examples(self, examples: Iterable[Example]) -> Iterator[Example]:
        task, is_paired = self.model.task, self.model.featurizer.paired
        accepted = (task.accept(example, is_paired) for example in examples)
        for chunk in in_chunks(accepted, _ROWS_AT_ONCE, _CHARACTERS_AT_ONCE):
            filled = [example for example in chunk if all(map(str.strip, example.texts))]
            with self.model.hardware.session():
                found = self.model.predict(filled, self.model.rows(filled)) if filled else []
            predicted = iter(found)
            for example in chunk:
                is_filled = all(map(str.strip, example.texts))
                yield next(predicted) if is_filled else task.unanswered(example)

    def read(self, path: Path, origin: str) -> Iterator[Example]:
        return (example for example, _ in self._inputs(path, origin))

    def vectors(self, examples: Iterable[Example]) -> Iterator[np.ndarray]:
        """(rows, width) arrays, in input order. A blank text's vector is zeros."""
        model, is_paired = self.model, self.model.featurizer.paired
        accepted = (Task.accept(model.task, example, is_paired) for example in examples)
        for chunk in in_chunks(accepted, _ROWS_AT_ONCE, _CHARACTERS_AT_ONCE):
            with model.hardware.session():
                vectors = model.vectors(model.featurizer(chunk).cut(model.max_len).features)
            yield vectors * np.array([[bool(example.text.strip())] for example in chunk])

    def stacked(self, examples: Iterable[Example]) -> np.ndarray:
        none = np.zeros((0, self.model.network.encoder.width), np.float32)
        return np.concatenate([none, *self.vectors(examples)])

    def write(self, path: Path, origin: str, output: Path) -> int:
        """Writes the file's own columns with the prediction added, and counts the rows."""
        check_output(output)
        if output.resolve() == path.resolve():
            raise UserError(f"--output {output} is the file to predict on. Name a new file.")
        if output.exists() and output.stat().st_size and not _is_earlier_output(output):
            raise UserError(
                f"--output {output} exists, and holds no earlier predictions. Name a new file."
            )
        inputs, count = self._inputs(path, origin), 0

        def rows() -> Iterator[Row]:
            nonlocal count
            ahead, behind = tee(inputs)
            predictions = self.on_examples(example for example, _ in ahead)
            for predicted, (_, cells) in zip(predictions, behind, strict=True):
                count += 1
                yield [*cells, *_answer(predicted)]

        write_rows(output, _distinct([*inputs.names, *_ADDED]), rows())
        return count

    def write_vectors(self, path: Path, origin: str, output: Path) -> int:
        if output.suffix != ".npy" or output.exists() or not output.parent.is_dir():
            raise UserError(f"--output {output}: for --vectors, name a new .npy file in a folder.")
        np.save(output, vectors := self.stacked(self.read(path, origin)))
        return len(vectors)

    def _inputs(self, path: Path, origin: str) -> Inputs | AnnotatedInputs:
        labels = self.model.task.state().get("labels", ())
        return open_inputs(path, origin, self.settings.data, self.saved.trained_on, labels)


def _is_earlier_output(path: Path) -> bool:
    with suppress(UserError):
        table = open_table(path, Expected("new"))
        return any(_ADDED[-1] in cell for cell in (table.names or next(table.records).cells)[-1:])
    return False


def _answer(predicted: Example) -> Row:
    if predicted.label is None:
        chance = (predicted.probabilities or {}).get(predicted.summary)
        return predicted.summary or None, chance and round(chance, 4)
    chances = [round((predicted.probabilities or {})[label], 4) for label in predicted.labels]
    if isinstance(predicted.label, str):
        return predicted.label, chances[0]
    return "; ".join(predicted.labels) or None, "; ".join(map(str, chances)) or None


def _distinct(names: Sequence[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        numbered = (f"{name} ({number})" for number in range(2, len(names) + 2))
        taken[next(n for n in numbered if n not in taken) if name in taken else name] = None
    return list(taken)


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


def _load(folder: Path, settings: Settings, saved: SavedModel, trust: bool) -> Model:
    if not trust:
        assemble.refuse_foreign_code(settings)
    checkpoint = Checkpoint(folder, architecture_only=True) if settings.model.pretrained else None
    with project_on_path(), fresh_imports(settings):
        now = Software().user_code(settings) if saved.user_code else {}
        if changed := [name for name, digest in saved.user_code.items() if now.get(name) != digest]:
            raise UserError(
                f"{', '.join(changed)} is missing or has changed since this model was trained, "
                "so its weights may mean something else. Restore that version, or train again."
            )
        hardware = replace(assemble.hardware(settings), processes=1)
        with hardware.session():
            blueprint = assemble.blueprint(settings, checkpoint, saved.word_lists)
            return Model.load(blueprint, folder, hardware)
