"""A run's stop words and user dictionary. Their content is hashed and kept, not their path."""

from pathlib import Path

from duibi.data.formats.source import Source
from duibi.data.reading import blaming
from duibi.errors import UserError
from duibi.runs.config.settings import Settings
from duibi.text import STOP_WORDS

WordLists = dict[str, list[str]]  # under "stop_words" and "dictionary", where they are in use


def read_word_lists(settings: Settings) -> WordLists:
    lists, stop_words = {}, settings.clean.stop_words
    if stop_words:
        words = STOP_WORDS if stop_words is True else _lines("clean.stop_words", stop_words)
        lists["stop_words"] = sorted(set(words))
    if dictionary := settings.model.word_options.get("dictionary"):
        lists["dictionary"] = _lines("model.featurizer.dictionary", dictionary)
    return lists


def _lines(key: str, file: object) -> list[str]:
    with blaming(f"{key}={file}"):
        (source := Source(Path(str(file)).expanduser())).check_size()
        if not (lines := [line.strip() for line in source.lines() if line.strip()]):
            raise UserError("is empty. Give a file with a word on each line.")
    return lines
