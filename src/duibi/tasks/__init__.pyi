from .choose import Choose as Choose
from .classify import Classify as Classify
from .episodes import Memory as Memory, Prototypes as Prototypes
from .gan import Gan as Gan
from .generate import Generate as Generate
from .head import Head as Head
from .pretrain import Pretrain as Pretrain
from .prompt import Prompt as Prompt
from .qa import Qa as Qa
from .regress import Regress as Regress
from .tag import Tag as Tag
from .task import Pieces as Pieces, RowMetric as RowMetric, Rows as Rows, Task as Task
