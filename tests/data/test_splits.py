from collections import Counter
from datetime import datetime, timedelta

import pytest
from hypothesis import given, strategies as st
from samples import reviews

from duibi.data import Example, repeat_key
from duibi.data.cutting import Cut
from duibi.data.dates import read_dates
from duibi.data.splits import subset
from duibi.errors import UserError

examples = st.lists(
    st.builds(Example, st.text("好差慢aAａ ！!", min_size=1, max_size=4), st.sampled_from("xyz")),
    min_size=1,
    max_size=120,
)


def complete_splits(given, seed, by="random"):
    return Cut(given, by, seed).splits()


def keys(rows):
    return {repeat_key(row.text) for row in rows}


def test_repeats_differ_in_case_width_spaces_or_punctuation_only():
    assert repeat_key("物流很快！") == repeat_key("物流很快! ") == repeat_key("物流，很快~")
    assert repeat_key("ＮＢＡ") == repeat_key("nba") != repeat_key("cba")
    assert repeat_key("👍") != repeat_key("👎")


@given(examples, st.integers(0, 5))
def test_a_cut_loses_no_row_and_no_text_straddles_it(rows, seed):
    train, dev, test = complete_splits({"train": rows}, seed).values()
    assert Counter(train + dev + test) == Counter(rows)
    assert not (keys(train) & keys(dev))
    assert not (keys(train) & keys(test))
    assert not (keys(dev) & keys(test))


@given(examples, examples)
def test_a_cut_split_shares_no_text_with_a_given_one(rows, test):
    splits = complete_splits({"train": rows, "test": test}, seed=0)
    assert splits["test"] == test
    assert not keys(splits["dev"]) & keys(test + splits["train"])


def test_each_class_is_cut_seven_two_one_though_the_file_is_sorted():
    rows = [
        Example(f"{x}{n}", x)
        for x, size in zip("abc", (700, 200, 100), strict=True)
        for n in range(size)
    ]
    splits = complete_splits({"train": rows}, seed=0)
    assert {split: Counter(e.label for e in part) for split, part in splits.items()} == {
        "train": {"a": 490, "b": 140, "c": 70},
        "dev": {"a": 140, "b": 40, "c": 20},
        "test": {"a": 70, "b": 20, "c": 10},
    }


def test_tiny_classes_stay_in_training():
    rows = [*reviews(40), Example("甲", "one"), Example("乙", "two"), Example("丙", "two")]
    for seed in range(10):
        assert {"one", "two"} <= {e.label for e in complete_splits({"train": rows}, seed)["train"]}


def test_the_seed_moves_a_split_and_the_files_order_does_not():
    rows = reviews(100)
    tests = [
        set(complete_splits({"train": order}, seed)["test"])
        for order, seed in ((rows, 0), (rows[::-1], 0), (rows, 1))
    ]
    assert tests[0] == tests[1] != tests[2]


@given(examples, st.integers(1, 60), st.integers(0, 60))
def test_subsets_are_nested_and_keep_every_class_that_fits(rows, limit, more):
    smaller, larger = subset(rows, 0, limit), subset(rows, 0, limit + more)
    assert len(smaller) == min(limit, len(rows))
    assert Counter(smaller) <= Counter(larger)
    assert len({e.label for e in smaller}) == min(limit, len({e.label for e in rows}))


def test_a_subset_is_stratified_or_capped_by_class():
    rows = [Example(str(n), "rare" if n < 100 else "common") for n in range(1000)]
    assert Counter(e.label for e in subset(rows, 0, 100)) == {"rare": 10, "common": 90}
    assert Counter(e.label for e in subset(rows, 0, None, shots=5)) == {"rare": 5, "common": 5}


@given(
    st.lists(st.tuples(st.sampled_from("xyz"), st.integers(0, 30)), min_size=1), st.integers(0, 5)
)
def test_no_group_straddles_a_cut_and_three_groups_are_enough(cells, seed):
    rows = [Example(str(n), label, group=str(group)) for n, (label, group) in enumerate(cells)]
    splits = complete_splits({"train": rows}, seed, "group")
    groups = [{row.group for row in part} for part in splits.values()]
    assert Counter(row for part in splits.values() for row in part) == Counter(rows)
    assert sum(map(len, groups)) == len(set.union(*groups))
    assert all(groups) or len(set.union(*groups)) < 3


def test_groups_are_cut_seven_two_one_in_each_class():
    rows = [Example(str(n), "ab"[n % 5 == 0 or n > 900], group=str(n // 4)) for n in range(1000)]
    splits, sizes = complete_splits({"train": rows}, 0, "group"), Counter(e.label for e in rows)
    for part, share in zip(splits.values(), (0.7, 0.2, 0.1), strict=True):
        for label, count in Counter(e.label for e in part).items():
            assert count == pytest.approx(share * sizes[label], abs=5)


@given(st.lists(st.integers(0, 40), min_size=1))
def test_a_cut_by_time_puts_the_future_after_the_past(days):
    rows = [
        Example(str(n), "a", time=datetime(2024, 1, 1) + timedelta(d)) for n, d in enumerate(days)
    ]
    train, dev, test = (
        [e.time for e in p] for p in complete_splits({"train": rows}, 0, "time").values()
    )
    assert len(train + dev + test) == len(rows)
    if len(set(days)) >= 3:
        assert max(train) < min(dev) <= max(dev) < min(test)


def test_a_cut_by_time_is_seven_two_one(project, cli):
    rows = (
        f"{e.text},{e.label},2024年{1 + n // 10}月{1 + n % 10}日"
        for n, e in enumerate(reviews(100))
    )
    (project / "dated.csv").write_text("\n".join(["text,label,日期", *rows]), encoding="utf-8")
    run = cli("train", "data.train=dated.csv", "data.time=日期", "data.keep_rows=true", "--json")
    assert (run.json["rows"], "cut by time" in run.err) == (
        {"train": 70, "dev": 20, "test": 10},
        True,
    )
    (project / "dated.csv").unlink()
    assert cli("reproduce", run.json["hash"], "--json").json["match"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *(
            (c, "2024-01-05")
            for c in ("2024/1/5", "2024年1月5日", "2024.01.05", "20240105", "45296")
        ),
        *(
            (c, "2024-01-05")
            for c in ("２０２４年１月５号 星期五", "Jan 5, 2024", "24年1月5日", "1704412800")
        ),
        *(
            (c, "2024-01-05 15:30")
            for c in ("2024/1/5 15:30", "2024年1月5日 下午3点30分", "2024-01-05T23:30+08:00")
        ),
        *(
            (c, "2024-01-05 15:30")
            for c in ("2024/1/5 下午 3:30:00", "2024年01月05日15时30分00秒", "1704468600000")
        ),
        *((c, "2024-10-01") for c in ("2024.10", "2024年10月", "202410")),
        ("05-1月 -24", "2024-01-05"),
        ("99年1月5日", "1999-01-05"),
        ("2024/1/5 23:30 GMT+8", "2024-01-05 15:30"),
        ("45296.5", "2024-01-05 12:00"),
    ],
)
def test_dates_as_people_write_them(cell, expected):
    assert read_dates({cell: 2}.items(), None) == {cell: datetime.fromisoformat(expected)}


def test_a_day_and_month_are_told_apart_by_the_column_or_refused():
    assert read_dates({"01/02/2024": 2, "25/02/2024": 3}.items(), None)["01/02/2024"].month == 2
    assert read_dates({"01/02/2024": 2, "02/25/2024": 3}.items(), None)["01/02/2024"].month == 1
    assert read_dates({"01/02/2024": 2, "2024/1/5": 3}.items(), True)["2024/1/5"].month == 1
    for cells in (
        ["01/02/2024", "03/04/2024"],
        ["13/02/2024", "02/13/2024"],
        ["24/1/5"],
        ["10:30 05/01/2024"],
    ):
        with pytest.raises(UserError, match="on line 2, whose day and month are ambiguous"):
            read_dates(dict.fromkeys(cells, 2).items(), None)


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "昨天",
        "1月5日",
        "2024/13/5",
        "10:30",
        "25/02/2024",
        "01052024",
        "0001-01-01T00:00:00+08:00",
    ],
)
def test_what_is_no_whole_date_is_refused(cell):
    with pytest.raises(UserError, match="on line 7"):
        read_dates({cell: 7}.items(), False)
