"""A run's stop words, user dictionary and phrases. Their content is hashed, not their path."""

import re

from duibi.data.formats.source import read_word_list
from duibi.schema.settings import Settings, WordLists
from duibi.text import STOP_WORDS

_NOTES = re.compile(r"\t.*|(?<=[^\x00-\x7f]) +\d+( +[a-z]+)?$")  # a frequency or a type


def read_word_lists(settings: Settings) -> WordLists:
    lists, stop_words = {}, settings.clean.stop_words
    if stop_words:
        words = (
            STOP_WORDS if stop_words is True else read_word_list("clean.stop_words=", stop_words)
        )
        lists["stop_words"] = sorted(set(words))
    if dictionary := settings.model.word_options.get("dictionary"):
        lists["dictionary"] = read_word_list("model.featurizer.dictionary=", dictionary)
    if phrases := settings.task.get("phrases"):
        lists["phrases"] = sorted(
            {_NOTES.sub("", line) for line in read_word_list("task.phrases=", phrases)}
        )
    return lists
