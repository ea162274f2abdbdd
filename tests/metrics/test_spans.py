"""Offsets, windows, passages, and the scores of entities and answers."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, strategies as st
from seqeval import metrics as seqeval
from seqeval.scheme import IOBES

from duibi.data import Example, Span, fetch_checkpoint
from duibi.encoders import Tokens, WordPieces
from duibi.encoders.cleaned import Cleaned
from duibi.layers import Rounding
from duibi.metrics import ANSWERS, EntityScorer
from duibi.tasks import Qa, Tag
from duibi.text import Cleaner
from duibi.text.passages import passages, sentences

NAMES = ["北京", "iPhone 15", "ＩＢＭ", "臺灣", "İstanbul", "㎏"]
NOISE = [" ", "  ", "\u3000", "😀", "👨‍👩‍👧", "在", "，", "<b>", "</b>", "&amp;", "\u200b", "\n"]
NOISE += ['<a title="北京">', " https://a.cn/x ", "的"]
EVERY_STEP = dict.fromkeys(["html", "urls", "spaces", "width", "emoji", "simplified"], True)


@pytest.fixture(scope="module", params=["characters", "bert"])
def featurizer(request, tiny_bert):
    if request.param == "bert":
        make = partial(WordPieces, fetch_checkpoint(str(tiny_bert)), "auto")
    else:
        make = partial(Tokens, "characters", 1, None)

    def fitted(example):
        made = Cleaned(make(), Cleaner(**EVERY_STEP, stop_words=["的"]))
        made.locates = True
        made.fit([example])
        return made

    return {1: fitted(Example("北京")), 2: fitted(Example("北京", text_pair="北京"))}


def through_tags(featurizer, example, max_len):
    """What comes back from a head that gives exactly its targets."""
    task = Tag("crf", None, 0.0, stride=64)
    task.fit([example])
    rows = task.rows(task.pieces([example], True), featurizer[1]([example]), max_len)
    batch, tags = task.batch(rows, np.arange(len(rows)), Rounding())
    return task.decode([example], rows, batch.grid().pad(tags).numpy())[0].spans


@given(
    st.lists(
        st.tuples(st.lists(st.sampled_from(NOISE), max_size=4), st.sampled_from(NAMES)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([None, 40]),
)
def test_spans_point_into_the_text_as_it_was_given(featurizer, parts, max_len):
    text, spans = "", []
    for noise, name in parts:
        text += "".join(noise) + "到"
        spans.append(Span(len(text), len(text) + len(name), "X", name))
        text += name + "到"
    found = through_tags(featurizer, Example(text, spans=tuple(spans)), max_len)
    assert all(text[span.start : span.end] == span.text for span in found)
    assert list(found) == spans


def test_offsets_count_characters_and_exclude_the_end(featurizer):
    spans = Span(3, 12, "X", "iPhone 15"), Span(14, 16, "Y", "北京")
    assert (
        through_tags(featurizer, Example("我用 iPhone 15 在北京拍照", spans=spans), None) == spans
    )


@pytest.mark.parametrize("answer", ["1994年", "IBM"])
@pytest.mark.parametrize("max_len", [None, 16])
def test_an_answer_is_sliced_from_its_passage(featurizer, answer, max_len):
    text = "他于1994年被任命为IBM总裁"
    span = Span.of(text, text.index(answer), text.index(answer) + len(answer), "answer")
    example = Example(text, text_pair="谁", answers=(answer,), spans=(span,))
    task = Qa(8, 2, None, 99)
    pieces = task.pieces([example], is_training=True)
    rows = task.rows(pieces, featurizer[2](pieces.examples), max_len)
    outputs = np.zeros((len(rows.cut.owners), 64, 3))
    for row, first, last in rows.targets:
        outputs[row, first, 0] = outputs[row, last, 1] = 20
    [found] = task.decode([example], rows, outputs)
    assert (found.answer, found.spans) == (answer, (span,))


@given(st.integers(1, 60), st.integers(1, 200), st.integers(8, 64), st.integers(0, 99))
def test_windows_fit_and_leave_no_token_out(featurizer, question, passage, max_len, overlap):
    windows = (
        featurizer[2]([Example("今" * question, text_pair="天" * passage)])
        .windows(max_len, overlap)
        .features
    )
    assert windows.lengths.max() <= max_len
    starts = {int(s) for row in range(len(windows.lengths)) for s in windows.located(row)[1][:, 0]}
    assert starts == set(range(passage))


@given(st.text("今天a。？ \n", max_size=150), st.integers(20, 40))
def test_passages_keep_to_their_size_and_hold_every_sentence(document, size):
    found = list(passages(document, size))
    assert all(0 < len(passage.text) <= size for passage in found)
    held = {place for passage in found for place in range(passage.start, passage.end)}
    assert held >= {place for place, character in enumerate(document) if character.strip()}
    for start, end in sentences(document):
        assert end - start > size or any(p.start <= start and end <= p.end for p in found)


entity_rows = st.lists(
    st.tuples(st.integers(0, 1), st.integers(1, 2), st.sampled_from("AB")), max_size=4
)


@given(st.lists(st.tuples(entity_rows, entity_rows), min_size=1, max_size=6))
def test_entity_scores_equal_seqevals_strict_mode(rows):
    def tagged(shapes):
        tags, spans = [], []
        for gap, size, label in shapes:
            tags += ["O"] * gap
            spans.append(Span(len(tags), len(tags) + size, label, ""))
            tags += [f"{place}-{label}" for place in ("S" if size == 1 else "BE")]
        return spans, tags + ["O"] * (12 - len(tags))

    rows.append(([(0, 1, "A"), (0, 1, "B")], []))
    (gold, gold_tags), (found, found_tags) = (
        zip(*map(tagged, side), strict=True) for side in zip(*rows, strict=True)
    )
    ours = EntityScorer("AB").scores(gold, found)
    options = {"mode": "strict", "scheme": IOBES, "zero_division": 0, "output_dict": True}
    theirs = seqeval.classification_report(list(gold_tags), list(found_tags), **options)
    assert ours["macro_f1"] == pytest.approx(theirs["macro avg"]["f1-score"])
    for name, suffix in {"micro avg": "", "A": "/A", "B": "/B"}.items():
        expected = [theirs[name][score] for score in ("precision", "recall", "f1-score")]
        assert [ours[s + suffix] for s in ("precision", "recall", "f1")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gold", "predicted", "em", "f1"),
    [
        (["北京市"], ["北京"], 0, 0.8),
        (["上海", "《北京》"], ["北京。"], 1, 1),
        (["1994年"], ["994年"], 0, 0.5),
        (["New York市"], ["york市"], 0, 0.8),
        (["甲乙丙丁"], ["甲乙和丙"], 0, 0.5),  # the longest run, not every shared character
        (["50%"], ["50"], 0, 2 / 3),
        ([], [], 1, 1),
        ([], ["北京"], 0, 0),
        (["北京"], [], 0, 0),
    ],
)
def test_answers_are_scored_as_cmrc_2018_does(gold, predicted, em, f1):
    assert ANSWERS.scores([gold], [predicted]) == pytest.approx({"em": em, "f1": f1})
