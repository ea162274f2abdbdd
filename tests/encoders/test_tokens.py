from hypothesis import given, strategies as st
from samples import parts

from duibi.data import Example
from duibi.encoders import Tokens

TEXT = "我爱 New York的1994年，iPhone 15"


def tokens(**flags):
    featurizer = Tokens("mixed", 1, None)
    vars(featurizer).update(flags)
    return featurizer


def test_the_default_reads_chinese_by_characters_and_english_by_words(project):
    featurizer = parts("data.train=reviews.csv", "model=lstm")[0].featurizer()
    rows, _ = featurizer.split([Example(TEXT), Example("很 好！")])
    assert list(rows) == [[*"我爱", "new", "york", *"的1994年,", "iphone", "15"], [*"很 好!"]]


def test_a_word_is_found_where_it_stands():
    [row], offsets = tokens(locates=True).split([Example(f"ＩＢＭ  {TEXT}")])
    assert (row[0], row[4]) == ("ibm", "new")
    assert offsets[[0, 4]].tolist() == [[0, 3], [8, 11]]


@given(st.text("我的ab Ａé1，\n\u0301ー", min_size=1))
def test_a_written_text_is_spelt_as_it_was(text):
    (featurizer := tokens(writes=True)).learn([Example(text)])
    alphabet = featurizer.alphabet()
    assert alphabet.spell(alphabet.encode([text]).ids, "") == text.strip()
