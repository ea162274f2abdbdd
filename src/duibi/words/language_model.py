"""An n-gram language model, in which each line is a sentence."""

import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from duibi.data.columns import Column
from duibi.errors import UserError
from duibi.text import UNKNOWN, Ragged, Vocabulary
from duibi.words.corpus import File, Texts, Unit, check_range, output_file, read_lines, split
from duibi.words.ngram_counts import Level, NgramCounts, Smoothing

END, OTHER = "</s>", "<unk>"
_FORMAT = 1
_LONGEST_COMPLETION = 12  # tokens


@dataclass(frozen=True)
class Score:
    """In nats, with each sentence's end as a token. Without smoothing they may be infinite."""

    log_probability: float
    perplexity: float
    tokens: int
    unknown: int


@dataclass(frozen=True)
class Suggestion:
    text: str
    next: str  # its first new token
    probability: float  # of that


@dataclass(frozen=True)
class NgramModel:
    vocabulary: Vocabulary
    unit: Unit
    counts: NgramCounts

    @classmethod
    def fit(cls, lines: Sequence[str], order: int, smoothing: Smoothing, unit: Unit) -> Self:
        check_range(1, 10, order=order)
        if smoothing not in get_args(Smoothing):
            raise UserError(
                f"There is no smoothing {smoothing}. Give {', '.join(get_args(Smoothing))}."
            )
        vocabulary, rows = Vocabulary.fit(split(lines, unit), 1, None)
        histories, tokens = _events(rows, order, len(vocabulary))
        return cls(
            vocabulary, unit, NgramCounts.of(histories, tokens, len(vocabulary) + 1, smoothing)
        )

    @property
    def order(self) -> int:
        return len(self.counts.levels)

    def score(self, texts: Texts, column: Column | None = None) -> Score:
        """The scores of all the texts' lines together."""
        rows = self.vocabulary.encode(split(read_lines(texts, column), self.unit))
        chances = self.counts.chances(*_events(rows, self.order, len(self.vocabulary)))
        total = float(np.log(chances).sum()) if chances.all() else -math.inf
        return Score(
            total, math.exp(-total / len(chances)), len(chances), int((rows.ids == UNKNOWN).sum())
        )

    def distribution(self, prefix: str) -> dict[str, float]:
        """The probabilities of the next token after a prefix: each known one, others, the end."""
        names = [OTHER, *self.vocabulary.tokens, END]
        return dict(zip(names, self._after(self._ids(prefix)).tolist(), strict=True))

    def suggest(self, prefix: str, top: int = 5) -> list[Suggestion]:
        """Each of the likeliest next tokens, and then the likeliest to the end of the clause."""
        check_range(1, 1000, top=top)
        ids, spellings = self._ids(prefix), ["", *self.vocabulary.tokens, ""]
        is_word = np.array([any(map(str.isalnum, each)) or each == " " for each in spellings])
        typed, may_open = "", is_word  # of the next token
        if self.unit == "characters" and prefix[-1:] == " " and prefix.strip().isascii():
            ids += self.vocabulary.encode([" "]).ids.tolist() if " " in spellings else []
        elif ids[-1:] == [UNKNOWN]:
            typed, ids = list(next(split([prefix], self.unit)))[-1], ids[:-1]
            if not (may_open := np.array([each.startswith(typed) for each in spellings])).any():
                raise UserError(f"{typed} is not in the model's corpus, so nothing follows it.")
        chances, found = self._after(ids) * may_open, []
        for first in np.argsort(-chances, kind="stable")[: min(top, np.count_nonzero(chances))]:
            added = self._continued(ids, int(first), is_word)
            text = prefix + spellings[first].removeprefix(typed) if typed else prefix
            for word in (spellings[number] for number in added[bool(typed) :]):
                is_apart = (
                    self.unit != "characters"
                    and text[-1:].isalnum()
                    and (text[-1] + word).isascii()
                )
                text += f" {word}" if is_apart else word
            found.append(Suggestion(text, spellings[first], float(chances[first])))
        return found

    def save(self, output: File, *, overwrite: bool = False) -> None:
        about: dict[str, Any] = {
            "format": _FORMAT,
            "unit": self.unit,
            "smoothing": self.counts.smoothing,
        }
        about["tokens"] = self.vocabulary.tokens
        arrays = {
            f"{n}.{k}": v
            for n, level in enumerate(self.counts.levels)
            for k, v in vars(level).items()
        }
        with output_file(output, overwrite).writing() as path:
            path.write_bytes(save(arrays, {"ngram": json.dumps(about)}))

    @classmethod
    def load(cls, file: File) -> Self:
        try:
            with safe_open(Path(file).expanduser(), "np") as stored:
                about = json.loads(stored.metadata()["ngram"])
                parts = ("contexts", "grams", "counts")
                depths = range(len(stored.keys()) // len(parts))
                levels = [
                    Level(*(stored.get_tensor(f"{n}.{part}") for part in parts)) for n in depths
                ]
            if about["format"] > _FORMAT:
                raise UserError(f"{file} was written by a newer duibi. Upgrade duibi to read it.")
            counts = NgramCounts(len(about["tokens"]) + 2, about["smoothing"], levels)
            return cls(Vocabulary(about["tokens"]), about["unit"], counts)
        except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
            raise UserError(
                f"{file} is missing, damaged, or no n-gram model. "
                "Make one with: duibi words ngram FILE --output MODEL"
            ) from error

    def _ids(self, text: str) -> list[int]:
        return self.vocabulary.encode(split([text], self.unit)).ids.tolist()

    def _continued(self, ids: list[int], first: int, is_word: np.ndarray) -> list[int]:
        """It stops before it would go round in a circle."""
        added = [first]
        while len(added) < _LONGEST_COMPLETION:
            token = int(self._after(ids + added).argmax())
            if not is_word[token] or (added[-1], token) in pairwise(added):
                break
            added.append(token)
        return added

    def _after(self, ids: list[int]) -> np.ndarray:
        size, depth = self.counts.size, self.order - 1
        history = np.array([*reversed(ids), size, *[-1] * depth][:depth], np.int64)
        return self.counts.chances(np.broadcast_to(history, (size, depth)), np.arange(size))


def ngram(
    texts: Texts,
    *,
    column: Column | None = None,
    order: int = 3,
    smoothing: Smoothing = "kneser_ney",
    unit: Unit = "characters",
) -> NgramModel:
    return NgramModel.fit(read_lines(texts, column), order, smoothing, unit)


def held_out_score(lines: Sequence[str], **options: Any) -> Score | None:
    """Of a tenth of the lines, by a model of the others. Repeats stay on one side."""
    is_held = [zlib.crc32(line.encode()) % 10 == 0 for line in lines]
    if all(is_held) or not any(is_held):
        return None
    model = ngram([line for line, held in zip(lines, is_held, strict=True) if not held], **options)
    return model.score(compress(lines, is_held))


def suggest(model: NgramModel | File, prefix: str, *, top: int = 5) -> list[Suggestion]:
    return (model if isinstance(model, NgramModel) else NgramModel.load(model)).suggest(prefix, top)


def _events(rows: Ragged, order: int, end: int) -> tuple[np.ndarray, np.ndarray]:
    """Each token and each sentence's end, with its history."""
    tokens, lengths = np.insert(rows.ids, rows.starts[1:], end), np.diff(rows.starts) + 1
    positions = np.arange(len(tokens)) - (lengths.cumsum() - lengths).repeat(lengths)
    histories = np.empty((len(tokens), order - 1), np.int32, order="F")
    for back, column in enumerate(histories.T):
        column[:] = np.select(
            [positions > back, positions == back], [np.roll(tokens, back + 1), end + 1], -1
        )
    return histories, tokens
