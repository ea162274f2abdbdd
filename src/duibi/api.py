"""The commands as functions.

Overrides are the command line's strings, such as "model=lstm", or keywords, such as model="lstm".
A dict stands for dotted keys: `runtime={"devices": "cpu"}`.
"""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from duibi.analysis import Audit, Comparison
from duibi.config.frames import as_overrides
from duibi.data import Example
from duibi.imports import importing
from duibi.schema.record import Record, Result
from duibi.serving.outputs import prediction_file
from duibi.serving.predictor import Predictor
from duibi.store.store import Store
from duibi.workflows.compare import File, Outputs, compare_runs
from duibi.workflows.inspect import inspect_data
from duibi.workflows.sweep import Forecast, Outcome, Sweep
from duibi.workflows.train import launch_runs

if TYPE_CHECKING:
    from pandas import DataFrame

    from duibi.serving.summary import Export
    from duibi.workflows.lightning import Parts
    from duibi.workflows.reproduce import Reproduction

# A DataFrame or a file to cut; a dataset's name, or several to sweep over; or a dict with a
# DataFrame for each split, or with settings such as text and label.
type Data = DataFrame | PathLike[str] | str | Sequence[str] | Mapping[str, Any]
type Texts = Iterable[str] | Iterable[tuple[Any, ...]] | DataFrame | Path
# A hash, a unique prefix of one, an MLflow run id, a saved record or model folder, or a result.
type Run = str | PathLike[str] | Result | Record


def train(*overrides: str, data: Data | None = None, **settings: Any) -> Result:
    """Trains one run, or reuses it. A run that fails comes back with status "failed"."""
    with as_overrides(overrides, data, settings) as given:
        return launch_runs(given, multirun=False)[0]


def multirun(*overrides: str, data: Data | None = None, **settings: Any) -> list[Result]:
    """`duibi train -m`: a run for each combination of the swept values. A list is swept."""
    with as_overrides(overrides, data, settings, sweeps=True) as given:
        return launch_runs(given, multirun=True)


def sweep(
    study: str | PathLike[str],
    *overrides: str,
    data: Data | None = None,
    margin: float | None = None,
    **settings: Any,
) -> Outcome:
    """Runs a shipped study, or the one in a file, and compares its models."""
    with as_overrides(overrides, data, settings, sweeps=True) as given:
        return Sweep(str(study), given).run(Outputs(), margin=margin)


def forecast(
    study: str | PathLike[str], *overrides: str, data: Data | None = None, **settings: Any
) -> Forecast:
    """`duibi sweep --dry-run`: the runs, which are done, and the time and disk for the rest."""
    with as_overrides(overrides, data, settings, sweeps=True) as given:
        return Sweep(str(study), given).forecast()


def lightning(*overrides: str, data: Data | None = None, **settings: Any) -> "Parts":
    """The LightningModule and the DataModule of a run, for `pl.Trainer().fit(module, data)`."""
    with importing():
        from duibi.workflows.lightning import lightning_parts  # loads torch

    with as_overrides(overrides, data, settings) as given:
        return lightning_parts(given)


def inspect(*overrides: str, data: Data | None = None, suspects: int = 0, **settings: Any) -> Audit:
    """What is known of the data without training: classes, lengths, repeats and leaks."""
    with as_overrides(overrides, data, settings) as given:
        return inspect_data(given, suspects=suspects)


def compare(
    experiment: str | None = None,
    metric: str | None = None,
    every_group: bool = False,
    *,
    reference: str | None = None,
    margin: float | None = None,
    html: File = None,
    markdown: File = None,
    latex: File = None,
    csv: File = None,
    rows: bool = True,
    overwrite: bool = False,
) -> Comparison:
    """By default for the experiment that was used last. `rows=False` keeps texts out of `html`.

    The cheapest model may be `margin` points behind the best: 2 unless it is given.
    """
    outputs = Outputs(html, markdown, latex, csv, rows, overwrite)
    return compare_runs(experiment, metric, every_group, reference, outputs, margin)


def show(run: Run) -> Record:
    return Store.open().record(_reference(run))


def diff(first: Run, second: Run) -> dict[str, tuple[Any, Any]]:
    """What differs between two runs, by dotted key."""
    return show(first).differences(show(second))


def reproduce(run: Run, *overrides: str, trust: bool = False) -> "Reproduction":
    """Trains a run, or a saved record of one, again. `trust` allows classes outside duibi."""
    from duibi.workflows.reproduce import reproduce_run  # loads torch

    return reproduce_run(_reference(run), overrides, trust)


def predictor(
    run: Run,
    *overrides: str,
    trust: bool = False,
    accuracy: float | None = None,
    calibrated: bool = False,
    onnx: bool = True,
    support: "DataFrame | Mapping[str, Iterable[str]] | str | PathLike[str] | None" = None,
) -> Predictor:
    """A model that is loaded once. Call it as `predict` is, with the texts alone."""
    return Predictor(_reference(run), overrides, trust, accuracy, calibrated, onnx, support)


def predict(run: Run, texts: Texts, *overrides: str, **options: Any) -> list[Example]:
    """A prediction for each text or pair, or for each row of a DataFrame or a Path's file.

    A question is (passage, question); with options, (passage, question, [option, ...]).
    `options` are those of `predictor`.
    """
    return predictor(run, *overrides, **options)(texts)


def vectors(run: Run, texts: Texts, *overrides: str, trust: bool = False) -> np.ndarray:
    """`predict --vectors`: (texts, width), from the run's encoder."""
    loaded = predictor(run, *overrides, trust=trust, onnx=False)
    with loaded.reading(texts) as examples:
        return loaded.stacked(examples)


def predict_file(
    run: Run,
    file: str | PathLike[str],
    output: str | PathLike[str],
    *overrides: str,
    overwrite: bool = False,
    **options: Any,
) -> int:
    """Writes the file's own columns with the prediction added, and returns the number of rows."""
    target = prediction_file(output, overwrite, _reference(run), [file, options.get("support")])
    return predictor(run, *overrides, **options).write(Path(file).expanduser(), str(file), target)


def export(
    run: Run,
    folder: str | PathLike[str],
    *,
    onnx: bool = False,
    int8: bool = False,
    accuracy: float | None = None,
    trust: bool = False,
    overwrite: bool = False,
) -> "Export":
    """Writes a folder that predicts on its own, and is an MLflow model."""
    with importing():
        from duibi.serving.export import export  # loads torch

    return export(
        _reference(run), Path(folder).expanduser(), onnx, int8, accuracy, trust, overwrite
    )


def _reference(run: Run) -> str:
    return run.run_id if isinstance(run, Result | Record) else str(run)
