"""One module for each task. Configs and hashes name these exports, so the names stay."""

from duibi.tasks.classify import Classify
from duibi.tasks.task import Head, Rows, Task

__all__ = ["Classify", "Head", "Rows", "Task"]
