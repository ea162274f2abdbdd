"""The audit, the verdict and the report, from data and saved results. Nothing loads a model."""

from duibi.analysis.audit import Audit, audit_dataset
from duibi.analysis.comparison import Comparison, Group, Pair
from duibi.analysis.confusion import confusion_svg, pictures
from duibi.analysis.judging import Findings, judge
from duibi.analysis.saved import ScoredRun

__all__ = [
    "Audit",
    "Comparison",
    "Findings",
    "Group",
    "Pair",
    "ScoredRun",
    "audit_dataset",
    "confusion_svg",
    "judge",
    "pictures",
]
