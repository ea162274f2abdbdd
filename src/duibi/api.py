"""The commands as functions. Overrides are the command line's: "model=lstm", "lr=1e-3,2e-3"."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from duibi.analysis import Audit, Comparison
from duibi.data import Example
from duibi.errors import UserError
from duibi.runs import comparing, inspection, launch
from duibi.runs.comparing import File, Outputs
from duibi.runs.frames import as_input, as_overrides
from duibi.runs.record import Record, Result
from duibi.runs.sweep import Forecast, Outcome, Sweep
from duibi.runs.tracking.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

    from duibi.runs.prediction import Predictor
    from duibi.runs.reproduction import Reproduction

    Frames: TypeAlias = DataFrame | Mapping[str, DataFrame]  # one to cut, or one for each split
    Texts: TypeAlias = Iterable[str] | Iterable[tuple[Any, ...]] | DataFrame | Path

# A hash, a unique prefix of one, an MLflow run id, a saved record or model folder, or a result.
Run: TypeAlias = str | PathLike[str] | Result | Record


def train(*overrides: str, data: "Frames | None" = None) -> Result:
    """Trains one run, or reuses it. A run that fails comes back with status "failed"."""
    with as_overrides(overrides, data) as given:
        return launch.train(given, multirun=False)[0]


def multirun(*overrides: str, data: "Frames | None" = None) -> list[Result]:
    """`duibi train -m`: a run for each combination of the swept values."""
    with as_overrides(overrides, data) as given:
        return launch.train(given, multirun=True)


def sweep(study: str | PathLike[str], *overrides: str, data: "Frames | None" = None) -> Outcome:
    """Runs a shipped study, or the one in a file, and compares its models."""
    with as_overrides(overrides, data) as given:
        return Sweep(str(study), given).run(Outputs())


def forecast(study: str | PathLike[str], *overrides: str, data: "Frames | None" = None) -> Forecast:
    """`duibi sweep --dry-run`: the runs, which are done, and the time and disk for the rest."""
    with as_overrides(overrides, data) as given:
        return Sweep(str(study), given).forecast()


def inspect(*overrides: str, data: "Frames | None" = None) -> Audit:
    """What is known of the data without training: classes, lengths, repeats and leaks."""
    with as_overrides(overrides, data) as given:
        return inspection.inspect(given)


def compare(
    experiment: str | None = None,
    metric: str | None = None,
    every_group: bool = False,
    *,
    reference: str | None = None,
    html: File = None,
    markdown: File = None,
    latex: File = None,
    csv: File = None,
    rows: bool = True,
) -> Comparison:
    """By default for the experiment that was used last. `rows=False` keeps texts out of `html`."""
    outputs = Outputs(html, markdown, latex, csv, rows)
    return comparing.compare(experiment, metric, every_group, reference, outputs)


def show(run: Run) -> Record:
    return Store.open().record(_reference(run))


def diff(first: Run, second: Run) -> dict[str, tuple[Any, Any]]:
    """What differs between two runs, by dotted key."""
    return show(first).differences(show(second))


def reproduce(run: Run, *overrides: str, trust: bool = False) -> "Reproduction":
    """Trains a run, or a saved record of one, again. `trust` allows classes outside duibi."""
    from duibi.runs import reproduction  # loads torch

    return reproduction.reproduce(_reference(run), overrides, trust)


def predict(run: Run, texts: "Texts", *overrides: str, trust: bool = False) -> list[Example]:
    """A prediction for each text or pair, or for each row of a DataFrame or a Path's file.

    A question is (passage, question); with options, (passage, question, [option, ...]).
    """
    with _reading(run, texts, overrides, trust) as (predictor, examples):
        return list(predictor.on_examples(examples))


def vectors(run: Run, texts: "Texts", *overrides: str, trust: bool = False) -> np.ndarray:
    """`predict --vectors`: (texts, width), from the run's encoder."""
    with _reading(run, texts, overrides, trust) as (predictor, examples):
        return predictor.stacked(examples)


def predict_file(
    run: Run,
    file: str | PathLike[str],
    output: str | PathLike[str],
    *overrides: str,
    trust: bool = False,
) -> int:
    """Writes the file's own columns with the prediction added, and returns the number of rows."""
    from duibi.runs.prediction import Predictor  # loads torch

    predictor = Predictor(_reference(run), overrides, trust)
    return predictor.write(Path(file).expanduser(), str(file), Path(output).expanduser())


@contextmanager
def _reading(
    run: Run, texts: "Texts", overrides: Sequence[str], trust: bool
) -> Iterator[tuple["Predictor", Iterable[Example]]]:
    from duibi.runs.prediction import Predictor  # loads torch

    if isinstance(texts, str):
        raise UserError("texts is one string. Give a list of texts, or a pathlib.Path.")
    predictor = Predictor(_reference(run), overrides, trust)
    with as_input(texts) as source:
        yield predictor, predictor.read(source, str(source)) if isinstance(source, Path) else source


def _reference(run: Run) -> str:
    return run.run_id if isinstance(run, Result | Record) else str(run)
