"""Tells which process owns an unfinished run, and whether that process is still alive."""

import json
import platform
import time
from contextlib import suppress
from pathlib import Path

import psutil
from mlflow.entities import Run

from duibi.digests import digest_data
from duibi.errors import StoreError
from duibi.store.faults import DeniedError
from duibi.store.store import ERROR, HASH, HEARTBEAT, OWNER, SOURCE, Store
from duibi.store.weights import delete_weights

HEARTBEAT_SECONDS = 20
_SILENCE_SECONDS = 180  # allows for clocks that disagree a little

given_up: set[str] = set()  # this process's runs that a broken store left RUNNING


def this_process() -> str:
    process = psutil.Process()
    return json.dumps([_machine(), process.pid, process.create_time()])


def is_alive(run: Run) -> bool:
    heard = float(run.data.tags.get(HEARTBEAT, run.info.start_time / 1000))
    return time.time() - heard <= _SILENCE_SECONDS and not _has_ended(run)


def in_progress(store: Store, config_hash: str) -> set[str]:
    """The ids of the runs that are training this hash now."""
    runs = _running(store, config_hash)
    return {run.info.run_id for run in runs if SOURCE not in run.data.tags and is_alive(run)}


def close_abandoned(
    store: Store,
    experiment: str,
    reason: str,
    status: str = "KILLED",
    config_hash: str | None = None,
) -> list[str]:
    """Ends the runs of one experiment that a dead process left RUNNING, and returns their ids."""
    closed = []
    for run in _running(store, config_hash, store.use_experiment(experiment)):
        run_id = run.info.run_id
        # Asked again, since its process may have finished it and left in the meantime.
        if is_alive(run) or store.client.get_run(run_id).info.status != "RUNNING":
            continue
        with suppress(DeniedError):
            store.client.set_tag(run_id, ERROR, reason[:2000])
            store.client.set_terminated(run_id, status)
            closed.append(run_id)
            if _has_ended(run):  # one that is only silent may be storing its weights now
                with suppress(StoreError):  # they only take room
                    delete_weights(store, run)
    return closed


def _has_ended(run: Run) -> bool:
    """Whether its process is known to work on it no more, which only its own machine can tell."""
    machine, pid, created = json.loads(run.data.tags[OWNER])
    if machine != _machine():
        return False
    try:
        process = psutil.Process(pid)
        is_gone = abs(process.create_time() - created) >= 2
        return is_gone or process.status() == psutil.STATUS_ZOMBIE or run.info.run_id in given_up
    except psutil.Error:
        return True


def _running(store: Store, config_hash: str | None, experiment_id: str | None = None) -> list[Run]:
    which = f"tags.`{HASH}` = '{config_hash}'" if config_hash else f"tags.`{OWNER}` != ''"
    runs = store.runs(f"status = 'RUNNING' AND {which}", experiment_id)
    return [run for run in runs if OWNER in run.data.tags]


def _machine() -> str:
    """Containers may share a host name, and yet not see each other's processes."""
    namespace = Path("/proc/self/ns/pid")
    return digest_data([platform.node(), namespace.exists() and namespace.stat().st_ino])[:16]
