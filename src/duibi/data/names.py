"""What people call their columns."""

import re
from collections.abc import Sequence

_USUAL = {
    "text": re.compile(
        r"(text|review|sentence|content|comment|title|body|query|question|message)s?([_ ]?[ab12])?"
        r"|(评论|评价|新闻|文本|微博)?(内容|正文|标题|文本)|评论|评价|句子|问题|留言|評論|內容|標題"
    ),
    "value": re.compile(
        r"label|target|score|rating|stars?|value|similarity|标签|[评得打]分|分数|星级|相似度"
    ),
    "label": re.compile(
        r"labels?|class|category|target|sentiment|intent|(情感)?(标签|类别|分类|倾向)"
        r"|情感|意图|標籤|類別|分類"
    ),
}
_PAIR = re.compile(r"(text|sentence|sent|query|question|q|s|句子|问题|文本)[_ ]?([a1])")
_NAMED_PAIRS = {"premise": "hypothesis", "前提": "假设", "text": "text_pair"}
_ID = re.compile(r"(?i:(.*[_ .])?(id|uid|uuid|guid))|.*[a-z]I[dD]|.*(编号|序号|单号|流水号|ID)")
_OF_A_CLASS = re.compile(r"label|class|cat|intent|tag|type|topic|类|标签|意图", re.IGNORECASE)


def is_usual_name(role: str, name: str) -> bool:
    return _USUAL[role].fullmatch(name.strip().lower()) is not None


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name)) and not _OF_A_CLASS.search(name)


def usual_pair(names: Sequence[str]) -> tuple[int, int] | None:
    """The places of two columns such as sentence1 and sentence2."""
    lowered = [name.lower() for name in names]
    for index, name in enumerate(lowered):
        second = _NAMED_PAIRS.get(name)
        if found := _PAIR.fullmatch(name):
            second = name[:-1] + {"a": "b", "1": "2"}[found[2]]
        if second and second in lowered:
            return index, lowered.index(second)
    return None
