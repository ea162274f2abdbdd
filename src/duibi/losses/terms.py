"""What tasks and losses agree on."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

NO_TARGET = -100  # marks the rows that fill up a short batch
UNSEEN = -1e4  # a score that a softmax ignores; finite, so that an empty row gives no NaN
OUTSIDE = "O"  # the class of what is no entity

# Plain cross-entropy; any loss on a softmax; one that needs each column to be a class; regression.
type Kind = Literal["plain", "softmax", "classes", "values"]


class Classes(NamedTuple):
    names: Sequence[str]  # of each of the head's columns
    counts: Mapping[str, float]  # in training
    rows: int | None = None  # where each column is a yes or no of its own
