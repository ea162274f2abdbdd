from collections import defaultdict
from collections.abc import Iterable, Iterator


class Dictionary:
    """Finds its entries in a text by maximum matching."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries, sizes = set(entries), defaultdict(set)
        for entry in self.entries:
            sizes[entry[0]].add(len(entry))
        self.sizes = {opening: sorted(own, reverse=True) for opening, own in sizes.items()}

    def __len__(self) -> int:
        return len(self.entries)

    def matches(self, text: str) -> Iterator[tuple[int, int]]:
        """From left to right, the bounds of the longest entry, or else of one character."""
        start = 0
        while start < len(text):
            ends = (start + n for n in self.sizes.get(text[start], ()) if start + n <= len(text))
            end = next((end for end in ends if text[start:end] in self.entries), start + 1)
            yield start, end
            start = end
