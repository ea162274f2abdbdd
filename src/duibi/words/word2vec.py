"""Trains word vectors, and finds a word's nearest."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np

from duibi.data.columns import Column
from duibi.data.formats.source import read_word_list
from duibi.errors import UserError
from duibi.text import characters
from duibi.words.corpus import File, Texts, Unit, check_range, output_file, read_lines, split
from duibi.words.fasttext_trainer import Method, train_vectors
from duibi.words.plot import scatter_svg
from duibi.words.vector_file import VectorFile, write_vectors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Neighbor:
    of: str
    word: str
    similarity: float  # the cosine


def embed(
    texts: Texts,
    output: File,
    *,
    column: Column | None = None,
    method: Method = "skipgram",
    unit: Unit = "words",
    dictionary: File | None = None,
    size: int = 128,
    window: int = 5,
    negative: int = 5,
    min_count: int = 3,
    epochs: int = 10,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Writes word2vec's text format, and returns the number of words."""
    check_range(2, 2048, size=size)
    check_range(1, 10_000, window=window, negative=negative, min_count=min_count, epochs=epochs)
    check_range(0, 2**32 - 1, seed=seed)
    if method not in ("cbow", "skipgram"):
        raise UserError(f"There is no method {method}. Give cbow or skipgram.")
    if not find_spec("fasttext_pybind"):
        raise UserError("embed comes with the extra [vectors]: install duibi again with that.")
    with output_file(output, overwrite, texts, dictionary).writing() as path:
        entries = read_word_list("--dictionary ", dictionary) if dictionary else ()
        lines = [" ".join(tokens) for tokens in split(read_lines(texts, column), unit, entries)]
        counts = Counter(chain.from_iterable(map(str.split, lines)))
        words = [word for word, count in counts.most_common() if count >= min_count]
        if len(words) < 2:
            raise UserError(
                f"Under two words occur {min_count} times. Add text, or lower --min-count."
            )
        log.info("Training on %s tokens", f"{counts.total():,}")
        vectors = train_vectors(
            map(str.split, lines),
            words,
            path.parent,
            method=method,
            size=size,
            window=window,
            negative=negative,
            epochs=epochs,
            seed=seed,
        )
        write_vectors(path, words, vectors)
    return len(words)


def neighbors(
    vectors: File,
    words: str | Sequence[str],
    *,
    top: int = 10,
    plot: File | None = None,
    overwrite: bool = False,
) -> list[Neighbor]:
    """Each word's nearest, in turn. `plot` is an SVG file for a picture of them."""
    check_range(1, 1000, top=top)
    if plot and Path(plot).suffix.lower() != ".svg":
        raise UserError(f"--plot {plot}: name an .svg file, which any browser shows.")
    picture = output_file(plot, overwrite, vectors) if plot else None
    table = VectorFile(Path(vectors).expanduser(), str(vectors)).of()
    names, matrix = list(table), np.stack(list(table.values()))
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-12)
    groups, found = [], list[Neighbor]()
    for word in [words] if isinstance(words, str) else words:
        if (folded := characters(word)) not in table:
            sharing = (name for name in names if not set(name).isdisjoint(folded))
            close = ", ".join(get_close_matches(folded, sharing, 5, 0.4))
            hint = f"It has {close}." if close else "Rare words get no vector."
            raise UserError(f"{vectors} has no vector for {word}. {hint}")
        cosines = matrix @ matrix[own := names.index(folded)]
        nearest = [n for n in np.argsort(-cosines, kind="stable")[: top + 1] if n != own][:top]
        found += [Neighbor(word, names[n], float(cosines[n])) for n in nearest]
        groups.append([own, *nearest])
    if picture:
        with picture.writing() as path:
            path.write_text(scatter_svg(groups, names, matrix), "utf-8")
    return found
