"""One module for each task. Configs and hashes name these exports, so the names stay."""

from duibi.tasks.choose import Choose
from duibi.tasks.classify import Classify
from duibi.tasks.generate import Generate
from duibi.tasks.pretrain import Pretrain
from duibi.tasks.qa import Qa
from duibi.tasks.tag import Tag
from duibi.tasks.task import Head, Pieces, Rows, Task

__all__ = [
    "Choose",
    "Classify",
    "Generate",
    "Head",
    "Pieces",
    "Pretrain",
    "Qa",
    "Rows",
    "Tag",
    "Task",
]
