"""`duibi predict`: needs a run's model folder, and neither its data nor the Hub."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from duibi.checksums import verify
from duibi.config.frames import as_input, labelled_examples
from duibi.config.overrides import amend
from duibi.data import Example, Inputs, in_chunks
from duibi.data.spreadsheets import Row, write_rows
from duibi.destinations import Destination
from duibi.errors import UserError
from duibi.schema.saved_model import DESCRIPTION, SavedModel
from duibi.schema.settings import Settings
from duibi.serving.loading import (
    CALIBRATION,
    calibration_of,
    checksums_of,
    load_model,
    model_folder,
)
from duibi.serving.outputs import added_cells, added_names, beside, distinct
from duibi.tasks import Task
from duibi.training import ONNX, STATE, STOCK_WEIGHTS, WEIGHTS

if TYPE_CHECKING:
    from duibi.training.model import Model

log = logging.getLogger(__name__)

_READING = "text label options header sheet encoding"
_SAMPLING = re.compile(r"task\.(temperature|top_k|top_p)=")


class Predictor:
    """A loaded model. It predicts in input order as rows are read; a blank text gets no label."""

    def __init__(
        self,
        reference: str,
        overrides: Sequence[str],
        trust: bool,
        accuracy: float | None = None,
        calibrated: bool = False,
        onnx: bool = True,
        support: Any = None,
    ) -> None:
        if support is not None and (calibrated or accuracy is not None):
            raise UserError(
                "--support brings new classes, of which dev says nothing. Give it alone."
            )
        with model_folder(reference) as folder:
            sums = checksums_of(reference)
            onnx = onnx and ONNX in sums and support is None
            if onnx and not find_spec("onnxruntime") and find_spec("torch"):
                log.info("onnxruntime is not installed, so the export's torch weights are used")
                onnx = False
            weights = [ONNX] if onnx else [WEIGHTS, STOCK_WEIGHTS, "config.json"]
            verify(folder, sums, [DESCRIPTION, STATE, CALIBRATION, *weights])
            self.saved = SavedModel.read(folder)
            self.settings = _adjusted(self.saved.config, overrides)
            accuracy = self.saved.accuracy if accuracy is None else accuracy
            self.calibration, self.threshold, self.coverage = None, 0.0, None
            if calibrated or accuracy is not None:
                self.calibration = calibration_of(reference)
            if self.calibration and accuracy is not None:
                self.threshold, self.coverage = self.calibration.threshold(accuracy)
            self.model = load_model(folder, self.settings, self.saved, trust, onnx)
        if support is not None:
            self._take_support(support)

    @property
    def torch_model(self) -> Model:
        """The model, where it was loaded without ONNX."""
        return cast("Model", self.model)

    def __call__(self, texts: Any) -> list[Example]:
        with self.reading(texts) as examples:
            return list(self.on_examples(examples))

    @contextmanager
    def reading(self, texts: Any) -> Iterator[Iterable[Example]]:
        """The examples in a list of texts or tuples, a DataFrame, or a Path."""
        with as_input(texts) as source:
            origin = str(source) if source is texts else "texts"
            yield self.read(source, origin) if isinstance(source, Path) else source

    def on_examples(self, examples: Iterable[Example]) -> Iterator[Example]:
        task, is_paired = self.model.task, self.model.featurizer.paired
        accepted = (task.accept(example, is_paired) for example in examples)
        for chunk in in_chunks(accepted):
            filled = [example for example in chunk if all(map(str.strip, example.texts))]
            with self.model.session():
                found = self.model.predict(filled) if filled else []
            if self.calibration:
                found = [self.calibration.apply(each, self.threshold) for each in found]
            predicted = iter(found)
            for example in chunk:
                is_filled = all(map(str.strip, example.texts))
                yield next(predicted) if is_filled else task.unanswered(example)

    def _take_support(self, given: Any) -> None:
        """Replaces its classes by those of a labelled file, DataFrame or {label: [text, ...]}."""
        if not self.model.task.support([Example("", "")]):
            raise UserError("--support is for model=protonet and model=memory.")
        examples = labelled_examples(given, self.settings.data, self.saved.trained_on)
        classes = len({example.label for example in examples})
        log.info("--support: %s rows of %s classes", f"{len(examples):,}", f"{classes:,}")
        if classes < 2:
            raise UserError("--support needs examples of at least two classes.")
        model = self.torch_model
        examples = [model.task.accept(example, model.featurizer.paired) for example in examples]
        model.task.fit(examples)
        with model.session():
            model.remember(examples)
        self.calibration = None  # which was for the classes that it trained on

    def sample(self, count: int, between: Sequence[str] = ()) -> list[str]:
        """A VAE's texts: drawn by `task.seed`, or evenly spaced `between` two."""
        from duibi.training.latents import imagine  # loads torch

        if between and (len(between) != 2 or not all(map(str.strip, between))):
            raise UserError("To interpolate, give two texts: --text FIRST --text LAST.")
        ends = [
            self.model.task.accept(Example(text), self.model.featurizer.paired) for text in between
        ]
        return list(imagine(self.torch_model, count, ends, self.settings.task.get("seed", 0)))

    def read(self, path: Path, origin: str) -> Iterator[Example]:
        return (example for example, _ in self._inputs(path, origin))

    def vectors(self, examples: Iterable[Example]) -> Iterator[np.ndarray]:
        """(rows, width) arrays, in input order. A blank text's vector is zeros."""
        model, is_paired = self.torch_model, self.model.featurizer.paired
        accepted = (Task.accept(model.task, example, is_paired) for example in examples)
        for chunk in in_chunks(accepted):
            with model.session():
                vectors = model.vectors(model.featurizer(chunk).cut(model.max_len).features)
            yield vectors * np.array([[bool(example.text.strip())] for example in chunk])

    def stacked(self, examples: Iterable[Example]) -> np.ndarray:
        none = np.zeros((0, self.torch_model.network.encoder.width), np.float32)
        return np.concatenate([none, *self.vectors(examples)])

    def write(self, path: Path, origin: str, output: Destination) -> int:
        """Writes the file's own columns with the prediction added, and counts the rows."""
        inputs, count = self._inputs(path, origin), 0
        names = distinct([*inputs.names, *added_names(self.settings.data.spec)])
        is_json = output.path.suffix.lower() == ".jsonl"

        def rows() -> Iterator[Row | dict[str, Any]]:
            nonlocal count
            ahead, behind = tee(inputs)
            predictions = self.on_examples(example for example, _ in ahead)
            for predicted, (_, record) in zip(predictions, behind, strict=True):
                count += 1
                added = dict(zip(names[len(record.cells) :], added_cells(predicted), strict=False))
                yield beside(record, names, added) if is_json else [*record.cells, *added.values()]

        with output.writing() as partial:
            write_rows(partial, names, rows())
        return count

    def write_vectors(self, path: Path, origin: str, output: Destination) -> int:
        vectors = self.stacked(self.read(path, origin))
        with output.writing() as partial:
            np.save(partial, vectors)
        return len(vectors)

    def _inputs(self, path: Path, origin: str) -> Inputs:
        labels = self.model.task.state().get("labels", ())
        expected = self.settings.data.expected("new", self.saved.trained_on, labels)
        return Inputs(path, origin, expected)


def _adjusted(saved: Settings, overrides: Sequence[str]) -> Settings:
    adjustable = (*(f"data.{name}" for name in _READING.split()), "runtime.")
    adjustable += tuple(f"task.{name}" for name in saved.data.spec.decoding)
    settings = Settings.checked(amend(saved.model_dump(), overrides, adjustable))
    if settings.task.get("decoding") != "sample" and any(map(_SAMPLING.match, overrides)):
        log.warning("That setting is for sampling, so add task.decoding=sample")
    return settings
