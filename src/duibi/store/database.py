"""A local SQLite store: made safely, and still whole after its folder has moved."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from sqlalchemy import Connection, Engine, event, make_url

from duibi.errors import UserError
from duibi.files import replacing

_SQLITE = "sqlite:///"
_ARTIFACTS = "mlruns"
_NO_SYNC = "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY"
_MOVE_RUNS = (
    "UPDATE runs SET artifact_uri = replace(artifact_uri, ?1, ?2)"
    " WHERE experiment_id IN (SELECT experiment_id FROM experiments WHERE artifact_location = ?1)"
)
_MOVE_EXPERIMENT = "UPDATE experiments SET artifact_location = ?2 WHERE artifact_location = ?1"
READ_ONLY = re.compile("readonly database|Read-only file system|read-only transaction")


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
    if uri.startswith("file:") or not ("://" in uri or uri.startswith("databricks")):
        raise UserError(
            f"MLFLOW_TRACKING_URI={uri} is a file store, which MLflow no longer supports. "
            "Unset it, or give sqlite:///FILE or a server's address."
        )
    path = sqlite_path(uri)
    return sqlite_uri(path) if path else uri


def sqlite_path(uri: str) -> Path | None:
    return Path(str(make_url(uri).database)).resolve() if uri.startswith(_SQLITE) else None


def sqlite_uri(path: Path) -> str:
    # Only what the URL parser would misread: MLflow makes folders from the path as it stands.
    return _SQLITE + path.as_posix().replace("%", "%25").replace("?", "%3F")


def artifact_root(database: Path | None) -> Path:
    return (database.parent if database else Path.cwd()) / _ARTIFACTS


def free_bytes() -> int | None:
    """The free bytes on the disk of a local store, or None for a server."""
    if (database := sqlite_path(tracking_uri())) is None:
        return None
    root = artifact_root(database)
    return shutil.disk_usage(next(p for p in (root, *root.parents) if p.exists())).free


def create(database: Path) -> None:
    """Builds the store aside, since MLflow's own set-up survives neither a race nor a kill."""
    artifact_root(database).mkdir(parents=True, exist_ok=True)
    with FileLock(artifact_root(database) / ".lock"):
        if database.exists():
            return
        with replacing(database) as fresh, _without_syncing(fresh):
            SqlAlchemyStore(sqlite_uri(fresh), artifact_root(database).as_uri()).engine.dispose()


@contextmanager
def _without_syncing(database: Path) -> Iterator[None]:
    """Turns off SQLite's waiting for the disk.

    Each of MLflow's migrations would wait for the disk, where once at the end will do.
    """

    def relax(connection: Connection) -> None:
        if connection.engine.url.database == database.as_posix():
            connection.connection.cursor().executescript(_NO_SYNC)

    event.listen(Engine, "engine_connect", relax)
    try:
        yield
    finally:
        event.remove(Engine, "engine_connect", relax)
    with database.open("ab") as file:
        os.fsync(file.fileno())


def follow_move(database: Path) -> dict[str, str]:
    """Points MLflow's absolute artifact paths at the folders beside a database that has moved.

    Returns each moved experiment's new place by its old one, which a read-only database keeps.
    """
    root, moves = artifact_root(database), dict[str, str]()
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        for [old] in connection.execute("SELECT artifact_location FROM experiments").fetchall():
            parent, _, name = (old or "").rpartition("/")
            new = (root / name).as_uri()
            if parent.endswith(f"/{_ARTIFACTS}") and new != old and (root / name).is_dir():
                moves[old] = new
        try:
            with connection:
                for move in moves.items():
                    connection.execute(_MOVE_RUNS, move)
                    connection.execute(_MOVE_EXPERIMENT, move)
        except sqlite3.OperationalError as error:
            if not READ_ONLY.search(str(error)):
                raise
    return moves
