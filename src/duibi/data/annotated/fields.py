"""Which of an item's fields holds what."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from duibi.data import limits
from duibi.data.annotated.tags import joined
from duibi.data.columns import Column, Columns, looks_like_text
from duibi.data.example import Example
from duibi.data.formats.table import as_cell
from duibi.data.sampling import evenly
from duibi.data.settings import DataSettings
from duibi.errors import UserError
from duibi.wording import listed

type Flaws = dict[str, list[int]]  # what was wrong and what was done about it, with the lines

USUAL = {  # the likelier first
    "text": "context context_text passage text paragraph content document article sentence text_a "
    "tokens words 文本 正文 原文 文章 段落 内容 句子 上下文 材料",
    "text_pair": "question query query_text text_pair 问题 题目 题干",
    "spans": "spans entities label labels ner_tags tags ner entity_list 实体 标签",
    "answers": "answers answer answer_text answerkey label 答案 正确答案 回答",
    "options": "options choice choices candidates 选项",
    "sources": "source src input prompt abstract 上联 摘要 问",
    "outputs": "target tgt output outputs response title headline summary answers answer reply "
    "completion 下联 标题 摘要 答案 回答 回复 答",
    "document": "docid doc_id document_id 文档id",
}
_OPTION = re.compile(r"(?:option|choice|选项)[_ ]?(?:[a-z]|\d\d?)|[a-j]", re.IGNORECASE)
_TOKENS = "tokens", "words"
_NO_LABEL = re.compile(r"\s*(-1|\[\]|\{\})?\s*|.*FAKE_ANSWER.*")  # as in competitions' test files
_ROLES = {"text": "text", "text_pair": "question", "label": "annotations", "options": "options"}
_ROLES["target"] = "text to generate"
_ITEMS_JUDGED = 500


class Item(NamedTuple):
    """A row of a table, a JSON object, or a sentence of a tagged file."""

    line: int
    values: dict[Column, Any]


class Fields:
    """`like` holds the columns of a model's training file."""

    def __init__(
        self,
        items: Sequence[Item],
        settings: DataSettings,
        split: str,
        has_documents: bool = False,
        like: DataSettings = DataSettings(),
    ) -> None:
        if not items:
            raise UserError("has no rows.")
        self.names = list(dict.fromkeys(name for item in items for name in item.values))
        self.filled = {
            name
            for item in items
            for name, value in item.values.items()
            if value not in (None, "", [], "[]")
        }
        self.settings, self.like, self.kind = settings, like, settings.annotations
        roles = ["text", *["text_pair", "document"] * (self.kind != "spans")]
        roles += ["label"] * (split not in ("new", "documents")) + ["group"]
        roles += ["time"] * (split == "train")
        found = {
            role: self._find(role, is_needed=split != "test" or "text" in role) for role in roles
        }
        self.found = {role: name for role, name in found.items() if name is not None}
        if self.kind == "outputs":
            self._find_for_generating(items, split)
        if split == "test" and all(_NO_LABEL.fullmatch(self.cell(item, "label")) for item in items):
            self.found.pop("label", None)
        self.label = self.found.get("label")
        self.options = self._options() if self.kind == "options" else []
        if split == "documents":
            self.found |= {"document": "id"} if "document" not in self.found else {}
            self.found.pop("text_pair", None)
        if "text" not in self.found:
            self._without_text(split, has_documents)
        needed = ["label"] * (split in ("train", "dev"))
        needed += ["text_pair"] * (self.kind == "answers" and split not in ("new", "documents"))
        for role in (role for role in needed if role not in self.found):
            raise self._lacks(role)

    @property
    def columns(self) -> Columns:
        pair, group, time = map(self.found.get, ("text_pair", "group", "time"))
        return Columns(self.found.get("text", "context"), self.label, None, pair, group, time)

    def cell(self, item: Item, role: str) -> str:
        """As it stands, since offsets count every character."""
        value = item.values.get(self.found.get(role, ""))
        if role == "text" and isinstance(pieces := _as_tokens(value, self.found.get(role)), list):
            pieces = [as_cell(piece, item.line) for piece in pieces]
            value = joined(pieces)[0] if self.kind == "spans" else "\n".join(pieces)
        if not isinstance(value, str):
            return as_cell(value, item.line)
        if len(value) > limits.CELL_CHARACTERS:
            raise limits.too_long(item.line)
        return value.encode("utf-8", "replace").decode()

    def example(self, item: Item, documents: Mapping[str, str]) -> Example:
        """Without its annotations."""
        text = self.cell(item, "text") or documents.get(self.cell(item, "document").strip(), "")
        question = self.cell(item, "text_pair").strip() if "text_pair" in self.found else None
        if self.kind == "outputs":
            return Example(text.strip(), line=item.line, text_pair=question)
        if self.kind != "options":
            return Example(text, line=item.line, text_pair=question)
        first, second = (text.strip(), question or None) if text.strip() else (question or "", None)
        return Example(
            first,
            line=item.line,
            text_pair=second,
            options=tuple(filter(None, self.all_options(item))),
        )

    def tokens(self, item: Item) -> list[Any]:
        """Those that the item lists, if any."""
        lists = (_as_tokens(item.values.get(name), name) for name in (self.found["text"], *_TOKENS))
        return next((each for each in lists if isinstance(each, list)), [])

    def all_options(self, item: Item) -> list[str]:
        """In the order of their letters, the blank ones too."""
        value = [item.values.get(name) for name in self.options]
        if len(value) == 1 and isinstance(value := structured(value[0]), dict):
            value = value.get("text") or [value[key] for key in sorted(value, key=_in_order)]
        if not isinstance(value, list):
            value = re.split(r"[|｜\n]", as_cell(value, item.line))
        return [as_cell(each, item.line).strip() for each in value]

    def is_whole(self, item: Item) -> bool:
        needed = ["time", "label"] if self.kind == "options" else ["time"]
        return all(self.cell(item, role).strip() for role in needed if role in self.found)

    def _find(self, role: str, is_needed: bool) -> Column | None:
        if (given := getattr(self.settings, role := self._key(role), None)) is not None:
            if isinstance(given, list):
                raise UserError(f"cannot have columns joined for this task. Give one data.{role}.")
            if (name := self._look_up(given)) is None and is_needed:
                raise UserError(f"has no column {given} (data.{role}). {self._listing()}")
            return name
        if isinstance(earlier := getattr(self.like, role, None), str) and earlier in self.names:
            return earlier
        kind = ("spans" if self.kind == "spans" else "answers") if role == "label" else role
        named = (self.settings.text, self.settings.target) if role == "text_pair" else ()
        taken = [self._look_up(column) for column in named if isinstance(column, str | int)]
        return max(
            (name for name in self._usual(kind) if name not in taken),
            key=self.filled.__contains__,
            default=None,
        )

    def _key(self, role: str) -> str:
        """The setting that names this role's column."""
        is_target = role == "label" and self.kind == "outputs" and self.settings.label is None
        return "target" if is_target else role

    def _usual(self, kind: str) -> list[Column]:
        own = {str(name).lower(): name for name in reversed(self.names)}
        return [own[name] for name in USUAL.get(kind, "").split() if name in own]

    def _find_for_generating(self, items: Sequence[Item], split: str) -> None:
        """By their usual names; without a header, two columns of text are source and target."""
        if all(isinstance(name, int) for name in self.names):
            sample = evenly(items, _ITEMS_JUDGED)
            cells = {n: [as_cell(i.values.get(n), i.line) for i in sample] for n in self.names}
            wordy = [n for n in self.names if looks_like_text(cells[n]) or len(sample) < 4]
            free = [name for name in wordy if name not in self.found.values()]
            lacking = [role for role in ("text", "label") if role not in self.found]
            if split == "new" and len(self.names) > 1:
                trained = {"text": self.like.text, "text_pair": self.like.text_pair}
                self.found = {r: n for r, n in trained.items() if n in self.names} | self.found
            elif len(free) <= len(lacking):
                self.found |= dict(zip(lacking, free, strict=False))
            return
        for name in (n for n in self._usual("sources") if n not in self.found.values()):
            self.found.setdefault("text", name)
        targets = [n for n in self._usual("outputs") if n not in self.found.values()]
        if "text_pair" in self.found:  # SQuAD's title is that of the passage
            targets = [name for name in targets if name in self._usual("answers")] or targets
        if split == "new" or "label" in self.found:
            return
        if len(targets) > 1:
            raise UserError(
                f"has several columns that could be the text to generate: {listed(targets)}. "
                "Choose one with data.target=NAME."
            )
        self.found |= {"label": targets[0]} if targets else {}

    def _look_up(self, given: Column) -> Column | None:
        if isinstance(given, int) and 0 <= given < len(self.names):
            return self.names[given]
        return given if given in self.names else None

    def _without_text(self, split: str, has_documents: bool) -> None:
        if has_documents and "document" in self.found:
            return
        if "text_pair" in self.found and (self.kind in ("options", "outputs") or split == "new"):
            self.found["text"] = self.found.pop("text_pair")
        elif len(self.names) == 1 and not has_documents and split not in ("train", "dev"):
            self.found["text"] = self.names[0]
        elif has_documents:
            raise UserError(f"needs a docid or a context for each question. {self._listing()}")
        elif "document" in self.found and split != "documents":
            raise UserError("names its passages by id. Give the file of them: data.documents=FILE.")
        elif self.kind == "spans" and len(self.names) == 1:
            raise UserError("has no tags. For words with spaces between, give data.segmented=true.")
        else:
            raise self._lacks("text")

    def _options(self) -> list[Column]:
        if isinstance(given := self.settings.options or self.like.options, list):
            if None in (names := list(map(self._look_up, given))):
                raise UserError(
                    f"lacks some of the columns data.options={given}. {self._listing()}"
                )
            return [name for name in names if name is not None]
        if (one := self._find("options", is_needed=True)) is not None:
            return [one]
        if len(each := [name for name in self.names if _OPTION.fullmatch(str(name))]) < 2:
            raise self._lacks("options")
        return sorted(each, key=_in_order)

    def _lacks(self, role: str) -> UserError:
        role = self._key(role)
        return UserError(
            f"has no column that looks like the {_ROLES[role]}. {self._listing()} "
            f"Choose one with data.{role}=NAME or data.{role}=INDEX."
        )

    def _listing(self) -> str:
        return f"Its columns are {listed((f'{i}: {n}' for i, n in enumerate(self.names)), 30)}."


def structured(value: Any) -> Any:
    """A cell that spells a list or an object, as JSON or as Python prints it."""
    if isinstance(value, str) and (cell := value.strip())[:1] + cell[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return value


def _in_order(name: object) -> tuple[int, str]:
    return len(str(name)), str(name).lower()


def _as_tokens(value: Any, name: Column | None) -> Any:
    return structured(value) if str(name).lower() in _TOKENS else value
