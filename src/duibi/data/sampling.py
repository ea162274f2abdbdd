from collections.abc import Sequence


def evenly[T](items: Sequence[T], most: int) -> Sequence[T]:
    """An evenly spaced sample, since a file is often sorted by its label."""
    return items[:: len(items) // most + 1]
