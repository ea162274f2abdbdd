"""word2vec, as fastText trains it when it has no subwords."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import loky
import numpy as np

from duibi.errors import UserError

type Method = Literal["cbow", "skipgram"]

_LEARNING_RATE = {"skipgram": 0.025, "cbow": 0.1}  # tuned on 25,000 to 1,100,000 tokens
_SUBSAMPLING = 1e-3  # fastText's own 1e-4 leaves too little of a small corpus
_SEEDS = 2**31 - 1  # its generator's modulus, at which 0 is the same as 1


def train_vectors(
    sentences: Iterable[Iterable[str]],
    words: Sequence[str],
    folder: Path,
    *,
    method: Method,
    size: int,
    window: int,
    negative: int,
    epochs: int,
    seed: int,
) -> np.ndarray:
    """A row for each of `words`. Other tokens are skipped. The corpus is written to `folder`."""
    # Numbers stand for the words, since </s>, __label__ and NUL mean something to fastText.
    ids = {word: str(number) for number, word in enumerate(words)}
    with (corpus := folder / "corpus.ids").open("w", encoding="ascii") as file:
        for sentence in sentences:
            if known := [ids[token] for token in sentence if token in ids]:
                file.write(" ".join(known) + "\n")
    options = {
        "dim": size,
        "ws": window,
        "neg": negative,
        "epoch": epochs,
        "lr": _LEARNING_RATE[method],
        "t": _SUBSAMPLING,
        # Drawn, since adjacent seeds would share most of their first weights.
        "seed": int(np.random.default_rng(seed).integers(1, _SEEDS)),
        "thread": 1,  # several would race, and no seed could repeat that
        "minCount": 1,
        "maxn": 0,
        "bucket": 0,
        "verbose": 0,
    }
    # In a process of its own, since Ctrl-C cannot stop fastText.
    pool = loky.ProcessPoolExecutor(1, timeout=10)
    try:
        vectors = pool.submit(_train, corpus.resolve(), len(words), method, options).result()
    except loky.BrokenProcessPool as error:
        raise UserError(
            "The training was killed, as happens when memory runs out. "
            "Lower --size, or raise --min-count."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)
    if vectors is None or not np.isfinite(vectors).all():
        raise UserError("The training diverged. Lower --window or --negative.")
    return vectors


def _train(corpus: Path, count: int, method: Method, options: dict[str, Any]) -> np.ndarray | None:
    """Trains the vectors, and returns None if that diverged."""
    import fasttext_pybind as fasttext  # fasttext.train_unsupervised takes no seed

    os.chdir(corpus.parent)  # on Windows fastText opens only ASCII paths for certain
    model, arguments = fasttext.fasttext(), fasttext.args()
    arguments.input, arguments.model = corpus.name, getattr(fasttext.model_name, method)
    for name, value in options.items():
        setattr(arguments, name, value)
    try:
        fasttext.train(model, arguments)
    except RuntimeError as error:
        if "NaN" in str(error):
            return None
        raise
    rows = [model.getWordId(str(number)) for number in range(count)]
    return np.asarray(model.getInputMatrix())[rows]
