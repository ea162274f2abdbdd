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
    """Large libraries make many objects and no garbage, so collecting meanwhile is wasted."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if _owns_process:
            gc.freeze()
        if was_on:
            gc.enable()
