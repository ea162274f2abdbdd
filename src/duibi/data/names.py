"""What people call their columns, whatever the task. `layouts` has each task's own names."""

import re
from collections.abc import Sequence

PROMPT = ("system", "history", "instruction", "input", "context")  # the parts of one, in order
REPLY = ("output", "response")  # to an instruction
SENTENCE_ID = re.compile(r"(sentence|sent|句子?)[_ ]?(id|idx|no|#|号|编号)")
_OPTION = re.compile(r"(?:option|choice|选项)[_ ]?(?:[a-z]|\d\d?)|[a-j]", re.IGNORECASE)
TITLE = re.compile(r".*(title|headline|subject|标题|標題)", re.IGNORECASE)
_ASIDE = re.compile(
    r".*(notes?|remarks?|keywords?|summary|reply|author|name|url|source|备注|关键[词字]|摘要|回复"
    r"|作者|名称?|昵称|链接|来源|地址)|pred.*|预测.*",
    re.IGNORECASE,
)
_BOOKKEEPING = re.compile(
    r"\w+ed[_ ](at|by|on)|annotators?|labell?er|reviewer|agreement|predictions|split|fold|batch"
    r"|index|idx|(.*[_ ])?(date|time|timestamp)|(标注|审核|创建|更新)[人员者]+|批次|.*(时间|日期)",
    re.IGNORECASE,
)
_PAIR = re.compile(r"(text|sentence|sent|query|question|q|s|句子|问题|文本)[_ ]?([a1])")
_NAMED_PAIRS = {"premise": "hypothesis", "前提": "假设", "text": "text_pair"}
_ID = re.compile(r"(?i:(.*[_ .])?(id|uid|uuid|guid))|.*[a-z]I[dD]|.*(编号|序号|单号|流水号|ID)")
_OF_A_CLASS = re.compile(r"label|class|cat|intent|tag|type|topic|类|标签|意图", re.IGNORECASE)


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name)) and not _OF_A_CLASS.search(name)


def is_bookkeeping(name: str) -> bool:
    """Whether it says which row this is, or who labelled it and when."""
    return is_id_name(name) or bool(_BOOKKEEPING.fullmatch(name))


def may_stand_in(name: str, missing: str) -> bool:
    """Whether a column may replace a missing one. A title, a note or a prediction may not."""
    is_mere_title = TITLE.fullmatch(name) and not TITLE.fullmatch(missing)
    return not (is_mere_title or _ASIDE.fullmatch(name))


def lettered(names: Sequence[str]) -> list[int]:
    """The places of two or more options, in the order of their letters or numbers."""
    found = sorted((len(name), name, i) for i, name in enumerate(names) if _OPTION.fullmatch(name))
    return [index for *_, index in found if found[1:]]


def usual_pair(names: Sequence[str]) -> tuple[int, int] | None:
    """The places of two columns such as sentence1 and sentence2."""
    for index, name in enumerate(names):
        second = _NAMED_PAIRS.get(name)
        if found := _PAIR.fullmatch(name):
            second = name[:-1] + {"a": "b", "1": "2"}[found[2]]
        if second and second in names:
            return index, names.index(second)
    return None
