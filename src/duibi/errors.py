"""The ways a job can go wrong that are not bugs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """A mistake the user can mend. The message gives the bad value, its origin and the fix."""


class DivergedError(Exception):
    """Training blew up, so the run has no score."""


class StoreError(Exception):
    """The store cannot be written, so no further run could be kept."""


@contextmanager
def blaming(origin: str) -> Iterator[None]:
    """Puts `origin` before the message of a UserError, which finishes that sentence."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{origin} {error}") from error


def suggest(wrong: str, choices: Iterable[str], most: int = 20) -> str:
    """The closing sentence of an error about a name: the nearest choice, or a list of them."""
    names = list(choices)
    if close := get_close_matches(wrong, names, 1) or get_close_matches(wrong.lower(), names, 1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names[:most])}{', …' if len(names) > most else '.'}"


def first_line(error: BaseException) -> str:
    """The first line of a library's error, to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def failure_reason(error: Exception) -> str:
    """Why a run failed, in one line."""
    said = first_line(error)
    if isinstance(error, UserError | StoreError):
        return said
    if isinstance(error, DivergedError):
        return f"diverged: {said}"
    if isinstance(error, MemoryError) or "out of memory" in said or "can't allocate memory" in said:
        return "out of memory. Lower batch_size and raise accumulate, or lower max_len."
    return said if said == type(error).__name__ else f"{type(error).__name__}: {said}"
