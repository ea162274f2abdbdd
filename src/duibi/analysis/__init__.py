"""Tables and pictures from saved results. Nothing here loads a model."""

from duibi.analysis.comparison import Comparison, Group, ScoredRun, compare_runs
from duibi.analysis.confusion import confusion_svg

__all__ = ["Comparison", "Group", "ScoredRun", "compare_runs", "confusion_svg"]
