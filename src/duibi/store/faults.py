"""Turns what MLflow, its database or its storage raises into an error that names the cause."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from duibi.errors import StoreError, UserError, first_line
from duibi.store import database

FAULTS = (MlflowException, SQLAlchemyError, sqlite3.Error, OSError)
DISK_FULL = re.compile("disk is full|No space left|not enough space|quota exceeded")


class DeniedError(StoreError):
    """This user or this installation may not do that, so waiting will not help."""


class NotFoundError(StoreError):
    """The store answered, and does not have what was asked for."""


# Causes are found by their words, since MLflow passes on only the text of most errors.
_CAUSES: list[tuple[str, type[StoreError], str]] = [
    (DISK_FULL.pattern, StoreError, "the disk is full"),
    (
        r"\b5\d\d Server Error|too many 5\d\d error|error code 5\d\d|\(5\d\d\)",
        StoreError,
        "its server, or the storage behind that, is down or failing",
    ),
    (
        r"Max retries|Could not connect|timed out|Connection (aborted|broken|was closed)",
        StoreError,
        "its server does not answer",
    ),
    (
        r"UNAUTHENTICATED|CUSTOMER_UNAUTHORIZED|401 Client Error",
        DeniedError,
        "the login is missing or wrong (see MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD)",
    ),
    (
        r"Unable to locate credentials|InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken",
        DeniedError,
        "the AWS credentials are missing or wrong",
    ),
    (
        r"PERMISSION_DENIED|403 Client Error|\(403\)|AccessDenied",
        DeniedError,
        "you have no permission for it",
    ),
    (database.READ_ONLY.pattern, DeniedError, "it is read-only"),
    (r"[Pp]ermission denied|Operation not permitted", DeniedError, ""),
    (r"RESOURCE_DOES_NOT_EXIST|404 Client Error|\(404\)", NotFoundError, ""),
]


def store_error(error: BaseException, subject: str | None = None) -> StoreError:
    """A fault as a StoreError. `subject` is what could not be used, by default the store."""
    uri = database.tracking_uri()
    subject = subject or f"The MLflow store {database.sqlite_path(uri) or uri}"
    kind, cause = _cause(error)
    message = f"{subject} cannot be used: {cause or first_line(error)[:300]}."
    return kind(re.sub(r"//[^/\s]+@", "//", message))  # an address may hold a password


def _cause(error: BaseException) -> tuple[type[StoreError], str]:
    if isinstance(error, ModuleNotFoundError):
        package = "boto3" if error.name == "botocore" else error.name
        return DeniedError, f"that needs the package {package}, which is not installed"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return StoreError, "its server does not answer"
    said = f"{getattr(error, 'error_code', '')} {error}"
    found = ((kind, cause) for words, kind, cause in _CAUSES if re.search(words, said))
    return next(found, (StoreError, ""))


@contextmanager
def store_errors(
    subject: str | None = None, faults: tuple[type[Exception], ...] = FAULTS
) -> Iterator[None]:
    """Raises each of the `faults` again as a StoreError."""
    try:
        yield
    except StoreError, UserError, BrokenPipeError:
        raise
    except faults as error:
        raise store_error(error, subject) from error


def guarded_client(uri: str) -> MlflowClient:
    """An MlflowClient whose every method raises StoreError in place of MLflow's errors."""
    with store_errors(faults=(*FAULTS, ModuleNotFoundError)):  # a database's driver
        return cast(MlflowClient, _Guarded(MlflowClient(uri)))


class _Guarded:
    def __init__(self, client: MlflowClient) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return store_errors()(getattr(self._client, name))
