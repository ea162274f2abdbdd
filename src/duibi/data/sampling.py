from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def evenly(items: Sequence[T], most: int) -> Sequence[T]:
    """From all over, since a file is often sorted by its label."""
    return items[:: len(items) // most + 1]
