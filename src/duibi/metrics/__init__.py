"""Scores as per-row counts and reducers of their sums, so that any set of rows can be scored."""

from duibi.metrics.classification import Confusion, confusion, label_scores, score_names

__all__ = ["Confusion", "confusion", "label_scores", "score_names"]
