from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from samples import reviews

from duibi.data import Example, repeat_key
from duibi.data.splits import complete_splits, subset

examples = st.lists(
    st.builds(Example, st.text("好差慢aAａ ！!", min_size=1, max_size=4), st.sampled_from("xyz")),
    min_size=1,
    max_size=120,
)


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
