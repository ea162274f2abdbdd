"""HTML and links in a text."""

import re
from collections.abc import Callable
from html import unescape
from html.entities import html5

type Replacement = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]

_BLOCKS = (
    "br|p|div|li|ul|ol|dl|dt|dd|tr|td|th|table|tbody|thead|h[1-6]|hr|section|article|blockquote"
)
_INLINE = "a|b|i|u|s|em|strong|span|font|img|sub|sup|small|big|code|pre|center|html|head|body|title"
_OTHER = (
    "meta|link|label|input|button|form|iframe|video|audio|source|figure|figcaption|o:p|!doctype"
)
# Only HTML's own names, and attributes with values: "a<b and c>d" and "<三体>" are text.
_FLAGS = "html|controls|autoplay|checked|disabled|selected|nowrap|hidden|allowfullscreen"
_VALUE = r""""[^"<]*+"|'[^'<]*+'|[^\s<>]++"""
_ATTRIBUTES = (
    rf"(?:\s*+(?:(?<=[\s\"'])[\w:-]++\s*+=\s*+(?:{_VALUE})|(?<=\s)(?:{_FLAGS})\b))*+\s*+/?"
)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCKS}){_ATTRIBUTES}>", re.IGNORECASE)
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE}|{_OTHER}){_ATTRIBUTES}>", re.IGNORECASE)
_HIDDEN = re.compile(
    r"<(script|style)\b[^<>]*>(?:(?!<\1).)*?</\1\s*>|<!--(?:(?!<!--).)*?-->",
    re.IGNORECASE | re.DOTALL,
)
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,31});")
# A link ends where ASCII does: Chinese text follows one without a space.
_URL = re.compile(
    r"(?:https?://|(?<![a-z0-9])www\.)(?:[!#-+\--;=?-\[\]-_a-z~]|,(?=\d))*[a-z0-9/=#_-]",
    re.IGNORECASE | re.ASCII,
)
_MAY_BE_MARKUP = re.compile(r"[<&]|://|www\.")


def _character(entity: re.Match[str]) -> str:
    name = entity[1]
    if name.startswith("#"):
        return unescape(f"&{name};")
    return html5.get(f"{name};", f"&{name};")


HTML: list[Replacement] = [
    (_HIDDEN, ""),
    (_BLOCK_TAG, "\n"),
    (_INLINE_TAG, ""),
    (_ENTITY, _character),
]
LINK: Replacement = (_URL, " ")


def without_markup(text: str) -> str:
    if _MAY_BE_MARKUP.search(text):
        for pattern, replacement in (*HTML, *HTML, LINK):  # twice, for escaped tags: &lt;br&gt;
            text = pattern.sub(replacement, text)
    return text
