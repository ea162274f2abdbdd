"""Which column plays each role, by one rule for every task and split.

A role goes to the column that is given, else to the training file's, else to one with a usual name,
else to the only one whose cells fit. No column gets two roles, nor another than it had in training.
"""

import re
from itertools import chain, groupby, product
from typing import Any

from duibi.data import cells, names
from duibi.data.columns import ROLES, Columns
from duibi.data.formats.exports import ANNOTATION
from duibi.data.labels import MARKS, are_among, plainest
from duibi.data.sheet import Sheet
from duibi.errors import UserError

_MOST_NOTES = 10


class Roles:
    """Finds the columns of a sheet that play each role, and keeps their indices in `found`."""

    def __init__(self, sheet: Sheet, has_documents: bool = False) -> None:
        self.sheet, self.found, expected = sheet, dict[str, list[int]](), sheet.expected
        self.wanted, self.like, self.split = expected.wanted, expected.like, expected.split
        self.layout, self.is_plain = self.wanted.layout, not expected.is_nested
        self.needs_label = expected.needs_labels
        if self.is_plain and sheet.width < 2 and self.needs_label:
            raise UserError("has one column. It needs a text and a label on each row.")
        roles = [*self.layout.names, "group", *(["time"] if self.split == "train" else [])]
        for way, role in product((self._given, self._trained), roles):
            self._keep(role, way(role))
        self._find_texts(has_documents)
        if self.layout.has_options and "options" not in self.found:
            self._keep("options", self._named("options")[:1] or names.lettered(sheet.own_names))
            self._choose("options", [])
        if self.split in ("new", "documents"):
            self.found.pop("label", None)
        elif "label" not in self.found and ((found := self._labels()) or self.needs_label):
            self._choose("label", found)
        used = [index for role in ROLES[:3] for index in set(self.found.get(role, ()))]
        if len(used) > len(set(used)) and not (self.layout.has_target or self.layout.has_tags):
            raise UserError("would use one column twice among data.text, text_pair and label.")

    @property
    def columns(self) -> Columns:
        """The columns found, by name. Lettered options are left out: another file may have more."""
        name = self.sheet.name
        each = {role: list(map(name, self.found[role])) for role in ROLES if role in self.found}
        named: dict[str, Any] = {role: own if own[1:] else own[0] for role, own in each.items()}
        named |= {"text": named.get("text", "context"), "options": self.wanted.options}
        return Columns(**named, layout=self.layout, every=list(map(name, range(self.sheet.width))))

    @property
    def unread(self) -> list[int]:
        return [i for i in self.sheet.telling(self._free()) if not self.sheet.is_empty(i)]

    def _given(self, role: str) -> list[int]:
        sheet, given = self.sheet, self.wanted.of(role)
        may_lack = {"label": not self.needs_label, "group": self.split != "train"}.get(role)
        # An index that counted on the label's column misses in a file that has none.
        may_miss = sheet.width == 1 or (role == "label" and may_lack and self.is_plain)
        if (may_miss and int in map(type, given)) or (may_lack and not all(map(sheet.has, given))):
            return []
        return [sheet.look_up(self.wanted.key(role), column) for column in given]

    def _trained(self, role: str) -> list[int]:
        """The training file's columns: by name, or without a header by place, if they fit."""
        sheet, trained, width = self.sheet, self.like.of(role), len(self.like.every)
        is_alike = not sheet.names and (width == sheet.width or not (width or self.is_plain))
        is_alike = is_alike and not (self.is_plain and role == "label")
        if (is_by_place := int in map(type, trained)) and not is_alike:
            return []
        free = self._wordy() if is_by_place else self._free()
        places = [sheet.look_up(role, column) for column in trained if sheet.has(column)]
        return places if len(places) == len(trained) and set(places) <= set(free) else []

    def _find_texts(self, has_documents: bool) -> None:
        found, like, layout = self.found, self.like, self.layout
        may_pair = like.text is None or like.text_pair is not None or layout.needs_question
        self._keep("text", self._prompt() if self.sheet.has("instruction") else [])
        if self.is_plain and may_pair and found.keys().isdisjoint(ROLES[:2]):
            found |= self._pair()
        if not self.sheet.names:
            self._take_in_order()
        for role in () if self.is_plain else ("text", "text_pair", "document"):
            if may_pair or role != "text_pair":
                self._keep(role, self._named(role)[:1])
        needs_pair = layout.needs_question and self.split not in ("new", "documents")
        if "text" not in found and "text_pair" in found and not (self.is_plain or needs_pair):
            found["text"] = found.pop("text_pair")  # a question with no passage
        if "text" not in found and "document" not in found:
            self._choose("text", self._texts())
        elif "text" not in found and not has_documents:
            raise UserError("names its passages by id. Give the file of them: data.documents=FILE.")
        if needs_pair or (like.text_pair is not None and not layout.has_question):
            self._choose("text_pair", [])

    def _prompt(self) -> list[int]:
        """The columns of an instruction's prompt that vary in the training file."""
        sheet, trained = self.sheet, self.like.of("text")
        parts = {name: sheet.look_up("text", name) for name in names.PROMPT if sheet.has(name)}
        if trained or "label" not in self.layout.names or not any(map(sheet.has, names.REPLY)):
            return [index for name, index in parts.items() if name in trained]
        return [i for i in parts.values() if len({row.cells[i] for row in sheet.records}) > 1]

    def _pair(self) -> dict[str, list[int]]:
        """The two columns of a pair. Names such as q1 and q2 are no proof: surveys have them."""
        if not (both := names.usual_pair(self.sheet.own_names)):
            return {}
        first, second = map(self.sheet.values, both)
        is_pair = set(both) <= set(self._wordy()) and len(second) >= 0.9 * len(first)
        others = [i for i in self._free() if i not in both and not self._is_inner(i)]
        is_only = not self._named("text", others)
        return {"text": [both[0]], "text_pair": [both[1]]} if is_pair and is_only else {}

    def _take_in_order(self) -> None:
        """Gives the texts of a file without a header their roles, from left to right."""
        has_target, is_short = self.layout.has_target, len(self.sheet.records) < 4
        roles = ["text"] * max(len(self.like.of("text")), 1)
        roles += [] if self.like.text_pair is None else ["text_pair"]
        roles += ["label"] if has_target else []
        lacking = [role for role in roles if role not in self.found]
        wordy = [i for i in self._wordy() if is_short or cells.are_texts(self.sheet.sample(i))]
        if len(roles) > 1 and 0 <= len(lacking) - len(wordy) <= has_target:
            for role, index in zip(lacking, wordy, strict=False):
                self.found.setdefault(role, []).append(index)

    def _texts(self) -> list[int]:
        sheet, trained = self.sheet, self.like.of("text")
        if self.layout.has_target and sheet.width == 1 and self.wanted.label is not None:
            return [0]  # each text is its own target
        free = (self._wordy() if trained or self.layout.has_tags else []) or self._free("text")
        listed = sheet.lists if self.is_plain else ()
        free = [i for i in free if i not in listed and not cells.are_spans(sheet.sample(i))]
        may_guess = self.is_plain or self.layout.has_tags or sheet.width == 1
        found = self._guess("text", free) if may_guess else []
        if not (lost := [c for c in trained if isinstance(c, str) and not sheet.has(c)]):
            return found
        found = [i for i in found if names.may_stand_in(sheet.own_names[i], lost[0])]
        if not found or len(lost) < len(trained):
            raise UserError(
                f"has no column {lost[0]}, which was read as text in training. {sheet.listing} "
                "Give one of them that name, or choose the text with data.text=NAME."
            )
        return found

    def _labels(self) -> list[int]:
        sheet, free, own = self.sheet, self._free("label"), self.sheet.own_names
        if sheet.has(ANNOTATION):  # what a task came with is not what was answered
            free = [i for i in free if not str(sheet.name(i)).startswith("data.")]
        replies = [i for i in free if "instruction" in own and own[i] in names.REPLY]
        if replies and not (self.is_plain and self._named("label", free)):  # which judges a reply
            return replies
        spans = [i for i in free if cells.are_spans(sheet.sample(i))]
        if self.layout.has_tags:
            if sheet.has(ANNOTATION):  # each control marks some of the types
                self._keep("label", spans)
            found = self._named("label", spans) or spans or self._named("label", free)
            is_marked = any(map(cells.MARKUP.search, sheet.sample(self.found["text"][0])))
            may_be_marked = self.needs_label or self.like.label == self.like.text
            return found or (list(self.found["text"]) if is_marked and may_be_marked else [])
        if not self.is_plain:
            answered = sheet.telling(free) if sheet.has(ANNOTATION) else []
            found = self._named("label", free) or answered
            is_answer = "text_pair" in self.found  # and SQuAD's title is that of the passage
            return [i for i in found if not (is_answer and names.TITLE.fullmatch(own[i]))]
        free = [i for i in free if i not in spans]
        found = self._like_trained(free) if self.split in ("dev", "test") else []
        return found or (self._guess("label", free) if self.needs_label else [])

    def _like_trained(self, free: list[int]) -> list[int]:
        """The columns that hold what the training file's label did, under another name."""
        sheet, given, trained = self.sheet, self.wanted.label, self.like.label
        named = [i for i in free if i == given] or self._named("label", free)
        rest = [i for i in sheet.telling(free) if names.may_stand_in(sheet.own_names[i], "")]
        if self.layout.has_numbers:
            return [i for i in (named if sheet.names else named or rest) if self._fits("label", i)]
        known = [i for i in free if are_among(sheet.sample(i), sheet.expected.classes)]
        named, rest = ([i for i in each if i in known] for each in (named, rest))
        if named or self.needs_label or not sheet.names:
            return named or rest
        # Any flag or code fits labels that are numbers.
        words = [i for i in rest if not (self._is_marks(i) or cells.are_values(sheet.values(i)))]
        if rest and not words and given is None:
            raise UserError(
                f"has the column {sheet.name(rest[0])}, which may or may not be the label. If it "
                f"is, name it label; if not, remove it or give data.label={trained}."
            )
        return words

    def _free(self, role: str | None = None) -> list[int]:
        """The columns without a role here that, for a text or label, had no other in training."""
        sheet, like, taken = self.sheet, self.like, set(chain(*self.found.values()))
        if role in ROLES[:3]:
            others = {*like.every, *like.names} - set(like.of(role))
            taken |= {i for i, name in enumerate(sheet.names or ()) if name in others}
        if role == "text" and sheet.width > 1 and (labels := set(sheet.expected.classes)):
            # A short file gives no other sign of which column is not the text.
            taken |= {i for i in range(sheet.width) if set() < set(sheet.values(i)) <= labels}
        return [index for index in range(sheet.width) if index not in taken]

    def _wordy(self) -> list[int]:
        return [i for i in self._free("text") if cells.are_wordy(self.sheet.values(i))]

    def _named(self, role: str, free: list[int] | None = None) -> list[int]:
        """The columns with the role's likeliest name: filled before empty, outer before inner."""
        free, own = self._free(role) if free is None else free, self.sheet.own_names
        usual = list(enumerate(self.layout.patterns(role)))
        named = [(rank, i) for rank, name in usual for i in free if re.fullmatch(name, own[i])]
        ranked = sorted(((self.sheet.is_empty(i), self._is_inner(i), rank), i) for rank, i in named)
        return next(([i for _, i in best] for _, best in groupby(ranked, lambda x: x[0])), [])

    def _guess(self, role: str, free: list[int]) -> list[int]:
        named, telling = self._named(role, free), self.sheet.telling(free)
        if fitting := [i for i in named if self._fits(role, i)]:
            return fitting
        if named:  # a comment may be one of a few notes on the real text
            is_note = role == "text" and len(set(self.sheet.values(named[0]))) <= _MOST_NOTES
            return named + [i for i in telling if is_note and self._fits(role, i)]
        found = [i for i in telling if len(telling) == 1 or self._fits(role, i)]
        return [i for i in found if not self._is_inner(i)] or found

    def _fits(self, role: str, index: int) -> bool:
        if role == "text":
            return cells.are_texts(self.sheet.sample(index))
        fits = cells.are_values if self.layout.has_numbers else cells.are_labels
        return fits(self.sheet.values(index))

    def _is_marks(self, index: int) -> bool:
        return set(map(plainest, set(self.sheet.values(index)))) <= set(MARKS)

    def _is_inner(self, index: int) -> bool:
        return index in self.sheet.table.inner or (self.is_plain and index in self.sheet.lists)

    def _keep(self, role: str, found: list[int]) -> None:
        if found:
            self.found.setdefault(role, found)

    def _choose(self, role: str, found: list[int]) -> None:
        """Fills the role if just one column was found; if it stays empty, asks the user."""
        if len(found) == 1:
            self._keep(role, found)
        if role in self.found:
            return
        sheet, key = self.sheet, self.wanted.key(role)
        pair = "second text" if self.is_plain else "question"
        noun = {"label": self.layout.label_noun, "text_pair": pair}.get(role, role)
        hint = f"Choose one with data.{key}=NAME or data.{key}=INDEX."
        listed = ",".join(map(str, map(sheet.name, found[:2] if role == "text" else found)))
        if role == "text" and found:
            hint += f" To join two, give 'data.text=[{listed}]'; for pairs, data.text_pair."
        elif found and self.layout.has_classes and all(map(self._is_marks, found)):
            hint += f" If each column of 0 and 1 is a label, give 'data.label=[{listed}]'."
        elif noun == "entities" and sheet.width == 1:
            hint = "It has no tags. For words with spaces between, give data.segmented=true."
        raise UserError(
            f"has {'several columns that could be' if found else 'no column that looks like'} "
            f"the {noun}. {sheet.listing} {hint}"
        )
