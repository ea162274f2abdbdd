"""How each task's files are laid out: their columns' usual names, and what the cells hold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The part of a `TaskSpec` that is needed to find a file's header and columns."""

    # For each role that a column can play: patterns with spaces between, the likeliest first.
    names: Mapping[str, str]
    label_noun: str = "label"  # what messages call the annotation
    is_nested: bool = False  # a cell may hold lists of objects, and not just a class or a number
    has_classes: bool = False  # the label is a class, or several
    has_numbers: bool = False  # the label is a number
    has_tags: bool = False  # the text may come as tokens with tags, or with entities marked in it
    has_offsets: bool = False  # annotations point into the text, so it is never stripped
    has_target: bool = False  # the label is a text to write, and data.target names its column
    has_question: bool = False  # the second text is a question on the first
    needs_question: bool = False  # and a labelled row cannot do without it

    @property
    def has_options(self) -> bool:
        return "options" in self.names

    def patterns(self, role: str) -> list[str]:
        return self.names.get(role, "").split()

    def is_usual_name(self, role: str, name: str) -> bool:
        return any(re.fullmatch(each, name.strip().lower()) for each in self.patterns(role))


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

CLASSES = Layout(names={"text": _TEXT, "text_pair": "", "label": _CLASS}, has_classes=True)
NUMBERS = Layout(names={"text": _TEXT, "text_pair": "", "label": _VALUE}, has_numbers=True)
RAW_TEXT = Layout(names={"text": _TEXT, "text_pair": ""})
ENTITIES = Layout(
    names={
        "text": f"{_PASSAGE} token|word|chars?|字|词 {_TEXT}",
        "label": "spans entities label labels ner_tags tags? ner entity_list slots 实体 标签",
    },
    label_noun="entities",
    is_nested=True,
    has_tags=True,
    has_offsets=True,
)
QUESTIONS = Layout(
    names=_QUESTION,
    label_noun="answer",
    is_nested=True,
    has_offsets=True,
    has_question=True,
    needs_question=True,
)
CHOICES = Layout(
    names=_QUESTION | {"options": "options choice choices candidates 选项"},
    label_noun="answer",
    is_nested=True,
    has_question=True,
)
TARGETS = Layout(
    names={
        "text": f"{_PASSAGE} source src input prompt abstract 上联 摘要 问",
        "text_pair": _QUESTION["text_pair"],
        "label": "target|tgt|outputs?|response|title|headline|summary|answers?|reply|completion"
        "|下联|标题|摘要|答案|回答|回复|答 label",
    },
    label_noun="target",
    is_nested=True,
    has_target=True,
)
