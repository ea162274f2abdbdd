"""The files that stored runs depend on, which no output may replace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mlflow.entities import Run

from duibi.errors import UserError
from duibi.schema.settings import INPUT_KEYS
from duibi.store import database
from duibi.store.store import Store


def store_files() -> list[Path]:
    file = database.sqlite_path(database.tracking_uri())
    return [*filter(None, [file]), database.artifact_root(file)]


def inputs_of(store: Store, runs: Iterable[Run]) -> Iterator[Path]:
    """The store's files and the runs' inputs. One record is read for runs that name the same."""
    yield from store_files()
    distinct = {tuple(map(run.data.params.get, (*INPUT_KEYS, "teacher"))): run for run in runs}
    for run in distinct.values():
        with suppress(UserError):  # a run that has lost its record can still be compared
            yield from store.record(run).inputs
