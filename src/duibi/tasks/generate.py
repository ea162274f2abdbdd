"""A text for each text or pair: a title, a summary, a free-form answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from duibi.data import Example, annotations_of
from duibi.errors import UserError
from duibi.layers import Alphabet, Batch, Encoder, Features, LongText, Rounding, TokenRows
from duibi.metrics import OUTPUTS
from duibi.tasks.head import Head, filled
from duibi.tasks.rule import Rule
from duibi.tasks.search import Sampling, Search
from duibi.tasks.task import Pieces, Rows, Task, without_windows
from duibi.text.passages import sentences

_FIELD = re.compile(r"\{(\w*)\}")
_FIELDS = ("lead", "best", "text", "text_pair")
_TOKENS_A_BEAM = 8  # of a training batch's, which cost about as much memory


class Writer(Head):
    """Given a source and a target it scores the target; given a source alone it writes one."""

    def __init__(self, alphabet: Alphabet, search: Search, steps: int, loss: nn.Module) -> None:
        super().__init__()
        self.alphabet, self.search, self.steps, self.loss = alphabet, search, steps, loss

    def start_from(self, encoder: Encoder) -> None:
        self.decoder = encoder.decoder(self.alphabet)

    def forward(self, encoder: Encoder, batch: Batch | tuple[Batch, Batch]) -> Tensor:
        if not isinstance(batch, Batch):
            return self.decoder(encoder, *batch).float()
        writing = self.decoder.begin(encoder, batch, self.search.beams, self.steps)
        return self.search(writing, batch, self.alphabet, self.steps)


class Generate(Task):
    """`max_output` counts tokens; auto covers the training targets, but for a few long ones."""

    writes, longest_auto = True, 384

    def __init__(
        self,
        decoding: Literal["greedy", "beam", "sample"],
        beams: Annotated[int, Field(ge=1, le=64)],
        length_penalty: float,
        no_repeat: PositiveInt | None,
        temperature: PositiveFloat,
        top_k: PositiveInt | None,
        top_p: Annotated[float, Field(gt=0, le=1)],
        seed: NonNegativeInt,
        max_output: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"],
        template: str | None,
        long_text: LongText | None = None,
    ) -> None:
        self.long_text = without_windows(long_text, "task=generate")
        for name in (name for name in _FIELD.findall(template or "") if name not in _FIELDS):
            known = ", ".join(f"{{{each}}}" for each in _FIELDS)
            raise UserError(f"task.template has the field {{{name}}}. It may have {known}.")
        sampling = Sampling(temperature, top_k, top_p, seed) if decoding == "sample" else None
        self.search = Search(
            beams if decoding == "beam" else 1, length_penalty, no_repeat, sampling
        )
        self.max_output, self.template = max_output, template

    def baseline(self) -> Task:
        return Template(self)

    def accept(self, example: Example, is_paired: bool) -> Example:
        return super().accept(example, is_paired) if example.text.strip() else example

    def unanswered(self, example: Example) -> Example:
        return replace(example, outputs=())

    def features(self, examples: Sequence[Example], is_training: bool) -> Features:
        if is_training:  # the vocabulary must spell the targets too
            targets = (Example(example.output or "", outputs=()) for example in examples)
            self.featurizer.learn([*examples, *targets])
        return self.featurizer(examples)

    def fit(self, examples: Sequence[Example]) -> None:
        lengths = np.diff(self._targets(examples).starts)
        covering = min(lengths.max(), 1.5 * np.percentile(lengths, 99), self.featurizer.longest / 2)
        self.restore({"max_output": max(int(covering), 1)})
        if self.reserved + self.featurizer.shortest > self.featurizer.longest:
            raise UserError(
                f"task.max_output={self.max_output} leaves no room for the source among this "
                f"model's {self.featurizer.longest:,} positions. Lower it."
            )

    def rows(self, pieces: Pieces, features: Features, max_len: int | None) -> Rows:
        if (max_len or 0) + self.reserved > self.featurizer.longest:  # raised since it was trained
            most = self.featurizer.longest - (max_len or 0) - 1
            raise UserError(
                f"task.max_output={self.max_output} is more than fits. Give up to {most}."
            )
        cut = features.cut(max_len, self.long_text)
        (ids, starts), end = self._targets(pieces.examples), self.featurizer.alphabet().end
        # A target that is cut has no end, so that the model does not learn to stop there.
        targets = [
            np.concatenate([row, [end]])[: self.reserved] for row in np.split(ids, starts[1:-1])
        ]
        return Rows(pieces, cut._replace(features=_Sources(**vars(cut.features))), targets)

    def batch(self, rows: Rows, indices: np.ndarray, rounding: Rounding) -> tuple[Any, Tensor]:
        narrower = rounding._replace(width=min(rounding.width, self.reserved))
        target = Batch.pack(texts := [rows.targets[index] for index in indices], narrower)
        wanted = filled(np.concatenate(texts).astype(np.int64), len(target.ids))
        return (rows.features.batch(indices, rounding), target), wanted

    def head(self, width: int, loss: nn.Module) -> Writer:
        return Writer(self.featurizer.alphabet(), self.search, self.reserved - 1, loss)

    def decode(self, examples: Sequence[Example], rows: Rows, outputs: np.ndarray) -> list[Example]:
        spell = self.featurizer.alphabet().spell
        return [
            replace(example, outputs=(spell(ids[ids >= 0].tolist(), " ".join(example.texts)),))
            for example, ids in zip(examples, outputs, strict=True)
        ]

    def score(self, gold: Sequence[Example], predicted: Sequence[Example]) -> dict[str, float]:
        return OUTPUTS.scores(annotations_of(gold), annotations_of(predicted))

    def state(self) -> dict[str, Any]:
        return {"max_output": self.reserved - 1}

    def restore(self, state: dict[str, Any]) -> None:
        self.reserved = 1 + (state["max_output"] if self.max_output == "auto" else self.max_output)

    def _targets(self, examples: Sequence[Example]) -> Any:
        return self.featurizer.alphabet().encode([example.output or "" for example in examples])


class _Sources(TokenRows):
    def in_batches(self, tokens: int) -> list[np.ndarray]:
        """A step reads every weight for one token of each row, so it takes many rows to pay."""
        most = tokens // (4 * _TOKENS_A_BEAM)
        batches = super().in_batches(4 * tokens)
        return [part for rows in batches for part in np.array_split(rows, -(-len(rows) // most))]


class Template(Rule[Generate]):
    """By default the lead sentence; of a passage with a question, the one most like that."""

    def accept(self, example: Example, is_paired: bool) -> Example:
        return example

    def fit(self, examples: Sequence[Example]) -> None:
        """There is nothing to learn."""

    def guess(self, example: Example) -> Example:
        text, pair = example.text, example.text_pair or ""
        each, asked = [text[start:end] for start, end in sentences(text)], self.terms(pair)
        best = max(each, key=lambda sentence: len(asked & self.terms(sentence)))
        values = dict(zip(_FIELDS, (each[0], best, text, pair), strict=True))
        output = _FIELD.sub(lambda field: values[field[1]], self.task.template or "{best}")
        return replace(example, outputs=(output,))
