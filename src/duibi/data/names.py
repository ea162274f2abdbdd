"""What people call their columns."""

import re
from collections.abc import Sequence

from duibi.data.example import Annotations

_TEXT = (
    r"(text|review|sentence|content|comment|title|body|query|question|message)s?([_\s]?[ab12])?"
    r"|(评论|评价|新闻|文本|微博)?(内容|正文|标题|文本)|评论|评价|句子|问题|留言|評論|內容|標題"
)
_CLASS = (
    r"labels?|class|category|cats|target|sentiment|intent|(情感)?(标签|类别|分类|倾向)"
    r"|情感|意图|標籤|類別|分類"
)
_VALUE = r"label|target|score|rating|stars?|value|similarity|标签|[评得打]分|分数|星级|相似度"
_PASSAGE = (
    "context context_text passage text paragraph content document article sentence text_a "
    "tokens words 文本 正文 原文 文章 段落 内容 句子 上下文 材料"
)
_QUESTION = {
    "text": _PASSAGE,
    "text_pair": "question query query_text text_pair 问题 题目 题干",
    "label": "answers answer answer_text answerkey label 答案 正确答案 回答",
    "document": "docid doc_id document_id 文档id",
}
# The roles of each kind of file. A role's names are patterns with spaces between, likeliest first.
USUAL: dict[Annotations | None, dict[str, str]] = {
    None: {"text": _TEXT, "text_pair": "", "label": _CLASS},
    "values": {"text": _TEXT, "text_pair": "", "label": _VALUE},
    "raw": {"text": _TEXT, "text_pair": ""},
    "spans": {
        "text": f"{_PASSAGE} token|word|chars?|字|词 {_TEXT}",
        "label": "spans entities label labels ner_tags tags? ner entity_list slots 实体 标签",
    },
    "answers": _QUESTION,
    "options": _QUESTION | {"options": "options choice choices candidates 选项"},
    "outputs": {
        "text": f"{_PASSAGE} source src input prompt abstract 上联 摘要 问",
        "text_pair": _QUESTION["text_pair"],
        "label": "target|tgt|outputs?|response|title|headline|summary|answers?|reply|completion"
        "|下联|标题|摘要|答案|回答|回复|答 label",
    },
}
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


def is_usual_name(role: str, name: str, kind: Annotations | None = None) -> bool:
    ranks = USUAL[kind].get(role, "").split()
    return any(re.fullmatch(rank, name.strip().lower()) for rank in ranks)


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name)) and not _OF_A_CLASS.search(name)


def is_bookkeeping(name: str) -> bool:
    """Whether it says which row this is, or who labelled it and when."""
    return is_id_name(name) or bool(_BOOKKEEPING.fullmatch(name))


def may_stand_in(name: str, missing: str) -> bool:
    """A title, a note or a prediction stands beside a text or a label, and is no substitute."""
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
