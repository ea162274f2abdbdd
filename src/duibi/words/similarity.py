"""Ranks texts by how like one text they are."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from duibi.data import Example
from duibi.data.columns import Column
from duibi.encoders import Tfidf
from duibi.errors import UserError
from duibi.words.corpus import Texts, check_range, read_texts

_WEIGHTINGS: dict[str, Literal["counts", "tfidf"]] = {"bow": "counts", "tfidf": "tfidf"}


@dataclass(frozen=True)
class Match:
    """`similarity` is a cosine, or 1 less the edit `distance` over the longer text's length."""

    text: str
    line: int | None
    similarity: float
    distance: int | None


def similar(
    query: str,
    texts: Texts,
    *,
    column: Column | None = None,
    by: Literal["edit", "bow", "tfidf"] = "edit",
    top: int = 10,
) -> list[Match]:
    check_range(1, 10**9, top=top)
    if by not in ("edit", *_WEIGHTINGS):
        raise UserError(f"There is no measure {by}. Give edit, bow or tfidf.")
    if not (query := query.strip()):
        raise UserError("The text to look for is empty.")
    rows, distances = read_texts(texts, column), None
    if by == "edit":
        distances = cdist([query], [row.text for row in rows], scorer=Levenshtein.distance)[0]
        similarities = 1 - distances / np.maximum([len(row.text) for row in rows], len(query))
        order = np.lexsort((-similarities, distances))
    else:
        # Fitted with the query, whose words count against a text even if no text has them.
        matrix = Tfidf(True, 0, _WEIGHTINGS[by], 1, None).fit([*rows, Example(query)]).matrix
        norms = np.sqrt(matrix.power(2).sum(axis=1)).clip(1e-12)
        similarities = (matrix @ matrix[[-1]].toarray()[0] / (norms * norms[-1]))[:-1]
        order = np.argsort(-similarities, kind="stable")
    return [
        Match(
            rows[n].text,
            rows[n].line,
            float(similarities[n]),
            None if distances is None else int(distances[n]),
        )
        for n in order[:top]
    ]
