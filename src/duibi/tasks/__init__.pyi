from .choose import Choose
from .classify import Classify
from .generate import Generate
from .head import Head
from .pretrain import Pretrain
from .qa import Qa
from .regress import Regress
from .tag import Tag
from .task import Pieces, Rows, Task

__all__ = [
    "Choose",
    "Classify",
    "Generate",
    "Head",
    "Pieces",
    "Pretrain",
    "Qa",
    "Regress",
    "Rows",
    "Tag",
    "Task",
]
