import numpy as np
import pytest
from hypothesis import given, strategies as st
from samples import reviews, write_csv

import duibi
from duibi.data import Example
from duibi.layers import TokenRows
from duibi.text import Ragged

OPEN, SEP, STOP, COMMA = 101, 102, 1, 2
texts = st.lists(st.integers(1, 9), min_size=1, max_size=40)


def cut(rows, max_len, long_text):
    marked = Ragged.of([OPEN, *row, SEP] for row in rows)
    found = TokenRows(marked, 0, 1, 1, stops=[[STOP], [COMMA]]).cut(max_len, long_text)
    return found, unpacked(found.features)


def unpacked(features):
    return [row.tolist() for row in np.split(features.rows.ids, features.rows.starts[1:-1])]


def test_the_three_ways_by_hand():
    row = [3, 4, STOP, 5, STOP, 6, 7, COMMA, 8, 9, 3, 4, 5, 6]
    head, kept = cut([row, [3]], 7, "head")
    assert (kept[0], head.truncated, head.lost_share) == ([OPEN, *row[:5], SEP], 1, 9 / 15)
    assert cut([row], 7, "head_tail")[1] == [[OPEN, 3, 4, STOP, 5, 6, SEP]]
    windows, kept = cut([row, [3]], 7, "windows")
    assert [each[1:-1] for each in kept] == [row[:5], row[5:8], row[8:13], [6], [3]]
    assert (windows.owners.tolist(), windows.truncated, windows.lost_share) == ([0] * 4 + [1], 0, 0)


@given(st.lists(texts, min_size=1, max_size=5), st.integers(3, 20))
def test_windows_fit_and_lose_nothing(rows, max_len):
    found, windows = cut(rows, max_len, "windows")
    assert all((w[0], w[-1], len(w) <= max_len) == (OPEN, SEP, True) for w in windows)
    joined = [[] for _ in rows]
    for owner, window in zip(found.owners, windows, strict=True):
        joined[owner] += window[1:-1]
    assert joined == rows


@given(
    st.lists(st.tuples(texts, texts), min_size=1, max_size=4),
    st.integers(5, 30),
    st.sampled_from(["head", "head_tail", "windows"]),
)
def test_a_cut_pair_keeps_its_marks_and_some_of_each_text(pairs, max_len, long_text):
    rows = TokenRows(Ragged.of(text for pair in pairs for text in pair), 0)
    whole = rows.in_pairs([OPEN], [SEP], [SEP])
    assert unpacked(whole) == [[OPEN, *a, SEP, *b, SEP] for a, b in pairs]
    found = whole.cut(max_len, long_text)
    for owner, row, second in zip(
        found.owners, unpacked(found.features), found.features.seconds, strict=True
    ):
        assert (row[0], row.index(SEP), row[-1], row.count(SEP)) == (OPEN, second - 1, SEP, 2)
        assert 2 < second < len(row) - 1 < max_len
        assert long_text == "windows" or len(row) == min(max_len, 3 + sum(map(len, pairs[owner])))


def test_an_opinion_at_the_end_is_found_by_the_tail_or_by_windows(project, small, cli):
    rows = [
        Example("今天中午朋友一起点的这家店。" * 3 + e.text[:11], e.label) for e in reviews(300)
    ]
    write_csv(project / "reviews.csv", rows)
    axes = ["max_len=24", "epochs=4", "long_text=head,head_tail,windows"]
    ran = cli("train", "-m", *small["lstm"], *axes, "--json")
    head, tail, windows = (run["metrics"]["test/accuracy"] for run in ran.lines)
    assert head < 0.7 < 0.9 < min(tail, windows)
    assert "0 test rows; the training texts make" in ran.err
    cuts = [duibi.show(run["hash"]).splits["train"].lost_share for run in ran.lines]
    assert cuts == pytest.approx([0.54, 0.54, 0], abs=0.01)
    alone, beside = (
        duibi.predict(ran.lines[2]["hash"], [e.text for e in rows[:n]]) for n in (1, 9)
    )
    assert alone[0].probabilities == pytest.approx(beside[0].probabilities, abs=1e-5)
    assert "nothing is truncated" in cli("train", *small["tfidf_lr"]).err
