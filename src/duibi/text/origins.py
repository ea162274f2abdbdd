"""From offsets in a cleaned text back to those in the text as it was given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

type Step = Callable[[str], str]


@dataclass(frozen=True)
class Substitution:
    """A step whose changes are known exactly."""

    pattern: Any
    replacement: str | Callable[[Any], str]

    def __call__(self, text: str) -> str:
        return self.pattern.sub(self.replacement, text)


class Origins:
    """For each character of the text as it is now, the start and end of what it came from."""

    def __init__(self, text: str) -> None:
        self.places = np.arange(len(text))[:, None] + np.array([0, 1])

    def follow(self, step: Step, text: str) -> str:
        if (changed := step(text)) != text:
            pieces, done = [], 0
            for start, end, size in _edits(step, text, changed):
                first, last = min(start, len(text) - 1), max(end - 1, min(start, len(text) - 1))
                whole = [self.places[first, 0], self.places[last, 1]]
                pieces += [self.places[done:start], np.full((size, 2), whole)]
                done = end
            self.places = np.concatenate([*pieces, self.places[done:]])
        return changed

    def of(self, offsets: np.ndarray) -> np.ndarray:
        """(tokens, 2) starts and ends, of which the empty ones stay as they are."""
        found, real = offsets.copy(), offsets[:, 1] > offsets[:, 0]
        found[real] = self.places[offsets[real] - [0, 1], [0, 1]]
        return found


def _edits(step: Step, text: str, changed: str) -> Iterator[tuple[int, int, int]]:
    """The start and end of each stretch that was replaced, and the length of what replaced it."""
    if isinstance(step, Substitution):
        for found in step.pattern.finditer(text):
            new = step.replacement if isinstance(step.replacement, str) else step.replacement(found)
            yield found.start(), found.end(), len(new)
    elif len(changed) != len(text):
        for edit in Levenshtein.opcodes(text, changed, score_hint=64):
            if (size := edit.dest_end - edit.dest_start) != edit.src_end - edit.src_start:
                yield edit.src_start, edit.src_end, size
