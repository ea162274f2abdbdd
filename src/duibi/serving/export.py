"""`duibi export`: a folder that predicts without the store, the data or the network."""

import logging
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from duibi.analysis.calibration import Chances
from duibi.analysis.saved import Prediction
from duibi.checksums import CHECKSUMS, read_checksums, write_checksums
from duibi.config import instantiate
from duibi.config.user_code import fresh_imports, project_on_path
from duibi.data import Example, in_chunks, labels_of, spec_of, tasks_that
from duibi.destinations import FolderDestination
from duibi.errors import UserError
from duibi.serving.card import model_card
from duibi.serving.installable import write_mlflow_model
from duibi.serving.loading import CALIBRATION
from duibi.serving.predictor import Predictor
from duibi.serving.summary import Check, Export
from duibi.store.inputs import inputs_of
from duibi.store.run_files import StoredFiles
from duibi.training import ENCODER, ONNX, STOCK_WEIGHTS, WEIGHTS
from duibi.training.answering import Answering
from duibi.training.onnx_graph import quantize, write_graph
from duibi.training.onnx_model import OnnxModel
from duibi.training.stock import has_stock_form, write_stock

log = logging.getLogger(__name__)

_CHECKED_ROWS, _CHECKED_CHARACTERS = 2000, 200_000
_TOLERANCE = 1e-3  # of an output, in 32 bits
_LEAST_AGREEMENT, _CLOSE_VALUE = 0.9, 0.25  # with int8; the second in SDs


def export(
    reference: str,
    target: Path,
    onnx: bool,
    int8: bool,
    accuracy: float | None,
    trust: bool,
    overwrite: bool,
) -> Export:
    record = (files := StoredFiles.find(reference)).record
    if not (spec := record.config.data.spec).predicts:
        raise UserError(
            f"A pre-training run answers nothing. {files.run.info.artifact_uri}/{ENCODER} is ready "
            "for transformers; to export a model, fine-tune it with model.pretrained=HASH."
        )
    if (onnx or int8) and not spec.has_onnx:
        tasks = tasks_that(lambda each: each.has_onnx)
        raise UserError(f"--onnx is for {tasks}. Export this run without it.")
    if (onnx or int8) and not all(map(find_spec, ("onnxruntime", "onnxscript"))):
        raise UserError(
            "--onnx comes with the extra [onnx]: install duibi again with that. "
            "It needs Python 3.14, since onnxruntime has no build for a later one."
        )
    result = Export(record.hash, str(target), record.config.metric, accuracy=accuracy)
    destination = FolderDestination(target, overwrite, inputs_of(files.store, [files.run]))
    with destination.writing(_earlier_files(target)) as folder:
        on_cpu = ["runtime.devices=cpu", "runtime.precision=fp32"]
        original = Predictor(record.run_id, on_cpu, trust, accuracy)
        result.coverage, model = original.coverage, original.torch_model
        if accuracy is not None and f"test/{result.metric}" in record.metrics:
            _check_abstaining(result, original, files.chances("test"))
        with files.model() as source:
            result.transformers = has_stock_form(model)
            replaced = [WEIGHTS] if result.transformers else []
            spare = shutil.ignore_patterns(*replaced, CHECKSUMS, "*.partial")
            shutil.copytree(source, folder, ignore=spare, dirs_exist_ok=True)
        original.saved.exported(accuracy).write(folder)
        with suppress(UserError):  # its task has no chances to calibrate
            (folder / CALIBRATION).write_text(files.calibration().model_dump_json(), "ascii")
        if result.transformers:
            write_stock(model, folder)
        if onnx or int8:
            split = "test" if f"test/{result.metric}" in record.metrics else "dev"
            examples = _sample(files.predictions(split))
            result.checked_on = f"{len(examples):,} {split} rows"
            log.info("Writing ONNX, and checking it on %s", result.checked_on)
            result.checks = _add_onnx(original, examples, folder, int8)
        write_mlflow_model(folder, record, bool(result.checks))
        (folder / "README.md").write_text(model_card(record, result), "utf-8")
        write_checksums(folder)
    return result


def _check_abstaining(result: Export, model: Predictor, test: Chances) -> None:
    """Adds the coverage and accuracy on the test rows, since dev chose the threshold."""
    if model.calibration and (rows := int((~test.in_train).sum())):
        confidences, shares, right = test.subset(~test.in_train).curve(
            model.calibration.temperature
        )
        result.test_rows, result.test_coverage = rows, 0.0
        if reached := int((confidences >= model.threshold).sum()):
            result.test_coverage = float(shares[reached - 1])
            result.test_accuracy = float(right[reached - 1])


def _earlier_files(target: Path) -> list[str]:
    """The files of an earlier export in `target`, which a load would take for the new one's."""
    names = [WEIGHTS, STOCK_WEIGHTS, ONNX, CALIBRATION]
    with suppress(UserError):
        names += read_checksums(target)
    return names


def _sample(rows: Sequence[Prediction]) -> list[Example]:
    """Some of the rows at random, with their gold annotations."""

    def gold(row: Prediction) -> Example:
        annotation: dict[str, Any] = {spec_of(row).fields[0]: row.gold}
        return Example(row.text, text_pair=row.text_pair, **annotation)

    order = np.random.default_rng(0).permutation(len(rows)).tolist()
    examples = (gold(rows[number]) for number in order)
    return next(in_chunks(examples, _CHECKED_ROWS, _CHECKED_CHARACTERS))


def _add_onnx(
    original: Predictor, examples: list[Example], folder: Path, int8: bool
) -> list[Check]:
    model, settings, file = original.torch_model, original.settings, folder / ONNX
    with project_on_path(), fresh_imports(settings):  # loading `original` asked for --trust
        outline = instantiate.outline(settings, None, original.saved.word_lists)
    weights = next(folder / name for name in (WEIGHTS, STOCK_WEIGHTS) if (folder / name).exists())
    bench, threads = _Bench(examples, settings.metric), model.hardware.threads
    with model.session():
        bench.run("pytorch", model, weights)
        write_graph(model, model.rows(examples).features, file)
    gap = bench.run("onnx", OnnxModel(outline, folder, threads), file)
    if not gap <= _TOLERANCE:
        raise UserError(
            f"The ONNX model's outputs are off by up to {gap:.3g}. Export it without --onnx."
        )
    if int8:
        quantize(file)
        bench.run("onnx int8", OnnxModel(outline, folder, threads), file)
        if (share := bench.checks[-1].agreement) < _LEAST_AGREEMENT:
            raise UserError(
                f"In 8 bits the model keeps only {share:.0%} of its answers. Leave out --int8."
            )
    return bench.checks


class _Bench:
    """Scores and times engines on the same rows. The later ones must agree with the first."""

    def __init__(self, examples: list[Example], metric: str) -> None:
        self.examples, self.metric = examples, metric
        self.checks: list[Check] = []

    def run(self, engine: str, model: Answering, weights: Path) -> float:
        """Gives the largest difference in an output."""
        model.predict(self.examples[:1])  # libraries set themselves up
        started = time.perf_counter()
        outputs = model.outputs((rows := model.rows(self.examples)).features)
        found = model.task.decode(self.examples, rows, outputs)
        speed = len(found) / (time.perf_counter() - started)
        if not self.checks:
            self.outputs, self.labels = outputs, labels_of(found)
        gaps = abs(outputs - self.outputs)
        same = [a == b for a, b in zip(labels_of(found), self.labels, strict=True)]
        agreement = np.mean(same if found[0].value is None else gaps < _CLOSE_VALUE)
        score = model.task.all_scores(self.examples, found).get(self.metric, 0.0)
        self.checks.append(
            Check(engine, score, float(agreement), speed, weights.stat().st_size / 1e6)
        )
        return float(gaps.max())
