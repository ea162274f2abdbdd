import gc
from collections.abc import Iterator
from contextlib import contextmanager

_owns_process = False


def own_process() -> None:
    """What is imported from now on lives to the end, so no collection need walk through it."""
    global _owns_process
    _owns_process = True


@contextmanager
def importing() -> Iterator[None]:
    """Pauses garbage collection while large libraries load, since they make no garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if _owns_process:
            gc.freeze()
        if was_on:
            gc.enable()
