"""A run's stop words, user dictionary and phrases. Their content is hashed, not their path."""

import re
from pathlib import Path

from duibi.data.formats.source import Source
from duibi.data.reading import blaming
from duibi.errors import UserError
from duibi.runs.config.settings import Settings
from duibi.text import STOP_WORDS

WordLists = dict[str, list[str]]  # "stop_words", "dictionary" and "phrases", where in use

_NOTES = re.compile(r"\t.*|(?<=[^\x00-\x7f]) +\d+( +[a-z]+)?$")  # a frequency or a type


def read_word_lists(settings: Settings) -> WordLists:
    lists, stop_words = {}, settings.clean.stop_words
    if stop_words:
        words = STOP_WORDS if stop_words is True else _lines("clean.stop_words", stop_words)
        lists["stop_words"] = sorted(set(words))
    if dictionary := settings.model.word_options.get("dictionary"):
        lists["dictionary"] = _lines("model.featurizer.dictionary", dictionary)
    if phrases := settings.task.get("phrases"):
        lists["phrases"] = sorted(
            {_NOTES.sub("", line) for line in _lines("task.phrases", phrases)}
        )
    return lists


def _lines(key: str, file: object) -> list[str]:
    with blaming(f"{key}={file}"):
        (source := Source(Path(str(file)).expanduser())).check_size()
        if not (lines := [line.strip() for line in source.lines() if line.strip()]):
            raise UserError("is empty. Give a file with a word on each line.")
    return lines
