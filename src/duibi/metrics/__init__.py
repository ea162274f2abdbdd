"""Scores as per-row counts and reducers of their sums, so that any set of rows can be scored."""

from duibi.metrics.classification import Confusion, LabelScorer, confusion, label_scores

__all__ = ["Confusion", "LabelScorer", "confusion", "label_scores"]
