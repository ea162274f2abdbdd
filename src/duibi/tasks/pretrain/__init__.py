"""Pre-training: a masked language model, perhaps with sentence pairs or replaced tokens."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from duibi.data import Example, annotations_of
from duibi.errors import UserError
from duibi.layers import Cut, Rounding
from duibi.metrics import TALLIES
from duibi.tasks.pretrain.corpus import TokenStore, Units
from duibi.tasks.pretrain.head import Pretrainer
from duibi.tasks.pretrain.instances import Instances, Pairs
from duibi.tasks.pretrain.masking import Masking
from duibi.tasks.task import Pieces, Rows, Task
from duibi.text import Library, Segmenter
from duibi.wording import counted

type Share = Annotated[float, Field(gt=0, le=1)]


class Pretrain(Task):
    """`generator` is the share of the encoder's width that ELECTRA's generator gets."""

    needs_offsets, longest_auto = True, 128

    def __init__(
        self,
        mask: Literal["tokens", "words", "ngrams", "phrases"],
        share: Annotated[float, Field(ge=0.01, le=1)],
        static: bool,
        pairs: Pairs | None,
        generator: Share | None,
        segmenter: Library | None = None,
        phrases: Sequence[str] | None = None,
    ) -> None:
        if (mask == "phrases") != bool(phrases):
            raise UserError("task.mask=phrases and task.phrases=FILE go together. Give both.")
        self.units = Units(None if mask == "tokens" else Segmenter(segmenter), phrases or ())
        self.masking = Masking(share, longest_run=3 if mask == "ngrams" else 1)
        self.static, self.pairs, self.generator = static, pairs, generator

    def baseline(self) -> Task:
        raise _not_a_transformer()

    def accept(self, example: Example, is_paired: bool) -> Example:
        raise UserError(
            "A pre-training run answers nothing. Fine-tune it with model.pretrained=HASH, "
            "or give --vectors."
        )

    def features(self, examples: Sequence[Example], is_training: bool) -> Any:
        if is_training:
            self.featurizer.learn(examples)
        if self.featurizer.alphabet().mask is None:
            raise _not_a_transformer()
        return TokenStore.of(examples, self.featurizer, self.units)

    def rows(self, pieces: Pieces, features: Any, max_len: int | None) -> Rows:
        alphabet = self.featurizer.alphabet()
        instances = Instances.of(features, alphabet, self.masking, self.pairs, max_len)
        return Rows(pieces, Cut(instances, instances.owners), instances.owners)

    def check(self, rows: Rows) -> None:
        if self.pairs and (count := rows.features.documents_with_pairs()) < 2:
            raise UserError(
                f"task.pairs={self.pairs} needs at least two training documents of several "
                f"sentences, and there {'is' if count == 1 else 'are'} "
                f"{counted(count, 'such document')}. Add some, with a blank line between them, or "
                "give task.pairs=null."
            )

    def drawn(self, rows: Rows, seed: int, epoch: int) -> Rows:
        instances = replace(rows.features, draw=(seed, 1 if self.static else 1 + epoch))
        return replace(rows, cut=rows.cut._replace(features=instances))

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Any, Tensor]:
        masked = rows.features.batch(indices, rounding)
        return masked, masked.wanted

    def head(self, width: int, loss: nn.Module) -> Pretrainer:
        return Pretrainer(width, loss, self.pairs is not None, self.generator)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        tallies = np.zeros((len(examples), outputs.shape[1]))
        np.add.at(tallies, rows.cut.owners, outputs)
        return [replace(e, tally=tuple(t)) for e, t in zip(examples, tallies.tolist(), strict=True)]

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        unused = {"pair_accuracy": not self.pairs, "detection_accuracy": not self.generator}
        scores = TALLIES.scores(gold, annotations_of(predicted))
        return {name: score for name, score in scores.items() if not unused.get(name)}

    def export(self, encoder: Any, head: Any, folder: Path) -> None:
        folder.mkdir()
        encoder.export(folder, head.exported())
        self.featurizer.alphabet().save(folder)


def _not_a_transformer() -> UserError:
    return UserError(
        "task=pretrain needs a model with a mask token. Give model=bert to continue from a "
        "checkpoint, or model=bert_small to start from scratch."
    )
