"""A dataset as a fitted featurizer has turned it into ids or sparse rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Features, Featurizer
from duibi.tasks import Pieces, Task
from duibi.text import SegmentCache
from duibi.training.frozen import Computed
from duibi.training.model import Blueprint


@dataclass(frozen=True)
class Corpus:
    """The splits with their features. The runs of a sweep share one."""

    examples: Mapping[str, Sequence[Example]]
    pieces: Mapping[str, Pieces]
    featurizer: Featurizer
    features: Mapping[str, Features]
    seconds: float
    row_seconds: float  # what a new row takes to featurize
    vectors: dict[object, Computed] = field(default_factory=dict)  # a frozen encoder's

    @classmethod
    def of(
        cls,
        examples: Mapping[str, Sequence[Example]],
        blueprint: Blueprint,
        memory: SegmentCache | None = None,
        like: Path | None = None,
    ) -> Self:
        """Fits the featurizer and applies it. The times include what the cache saved.

        With `like`, the folder of a saved model, that one's featurizer serves as it is.
        """
        task = blueprint.restored(like)[0] if like else blueprint.task_for(blueprint.featurizer())
        memory, featurizer = memory or SegmentCache(), task.featurizer
        times, others = [memory.clock()], {s: r for s, r in examples.items() if s != "train"}
        with memory.in_use():
            pieces = {"train": task.pieces(examples["train"], is_training=True)}
            features = {"train": task.features(pieces["train"].examples, not like)}
            times.append(memory.clock())
            pieces |= {
                split: task.pieces(rows, is_training=False) for split, rows in others.items()
            }
            features |= {split: task.features(pieces[split].examples, False) for split in others}
        if pieces["train"].examples[0].text_pair is not None and not featurizer.paired:
            raise UserError(
                f"{type(featurizer).__name__} does not read pairs. Have it read Example.texts, "
                "and set its attribute paired; or join the columns with data.text=[A,B]."
            )
        ended, count = memory.clock(), max(1, sum(map(len, others.values())))
        return cls(
            examples, pieces, featurizer, features, ended - times[0], (ended - times[1]) / count
        )

    def settle_max_len(self, max_len: int | Literal["auto"] | None, task: Task) -> int | None:
        shortest, longest = self.featurizer.shortest, self.featurizer.longest - task.reserved
        if max_len == "auto":
            lengths, examples = self.features["train"].lengths, self.examples["train"]
            if isinstance(examples, list) and examples[-1].annotation is None:
                # Unlabelled rows must not give one model of a study longer texts than another.
                lengths = lengths[[example.annotation is not None for example in examples]]
            covering = self.featurizer.covering(lengths)
            return min(covering, longest, task.longest_auto)
        if max_len is not None and not shortest <= max_len <= longest:
            raise UserError(
                f"max_len={max_len} is outside what this model takes. "
                f"Give {shortest} to {longest:,} tokens, or auto."
            )
        return max_len
