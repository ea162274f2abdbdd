"""Scores as per-row counts and reducers of their sums, so that any set of rows can be scored."""

from collections.abc import Iterable

from duibi.data import Annotations, Label
from duibi.metrics.answers import ANSWERS, CHOICES
from duibi.metrics.classification import Confusion, LabelScorer, confusion, label_scores
from duibi.metrics.entities import EntityScorer
from duibi.metrics.generation import OUTPUTS
from duibi.metrics.pretraining import TALLIES
from duibi.metrics.regression import VALUES
from duibi.metrics.scale import Scale, scale_of
from duibi.metrics.scorer import Scorer

__all__ = [
    "ANSWERS",
    "CHOICES",
    "OUTPUTS",
    "RETRIEVAL_RECALL",
    "TALLIES",
    "VALUES",
    "Confusion",
    "EntityScorer",
    "LabelScorer",
    "Scale",
    "Scorer",
    "confusion",
    "label_scores",
    "scale_of",
    "scorer_of",
]

RETRIEVAL_RECALL = "retrieval_recall"  # no model's doing, so it is reported and not compared


def scorer_of(annotations: Annotations | None, labels: Iterable[Label]) -> Scorer:
    fixed = {"answers": ANSWERS, "options": CHOICES, "outputs": OUTPUTS, "raw": TALLIES}
    fixed["values"] = VALUES
    if annotations in fixed:
        return fixed[annotations]
    return EntityScorer(labels) if annotations else LabelScorer(labels)
