"""Runs on different versions of the data."""

from dataclasses import replace

import pytest
from samples import reviews, write_csv
from stories import GOLD, answers, compared, folded, run, seeded

import duibi
from duibi.analysis import formats, judge
from duibi.analysis.report import html_report
from duibi.store.store import DATA, Store

TEXTS = [f"文{number}" for number in range(1000)]
# A run says which rows it read, or as one of the first release only which it trained on.
EITHER_RECORD = pytest.mark.parametrize("by", ["source", "trained"])


@EITHER_RECORD
def test_other_training_rows_do_not_pass_for_a_better_model(by):
    runs = [
        run("new", None, answers(0.9), **{by: "2"}),
        run("old", None, answers(0.68), **{by: "1"}),
    ]
    comparison = compared(runs)
    assert (comparison.version, comparison.pairs, comparison.cheapest) == (2, [], None)
    assert comparison.verdict[0].startswith(
        "old was trained on version 1 of the data and new on version 2, so a gap may be the data's"
    )
    assert "better" not in " ".join(comparison.verdict)
    assert (comparison.apart, comparison.next_steps) == ([], ["duibi train model=old"])


@EITHER_RECORD
def test_one_model_is_compared_across_versions_and_two_within_one(by):
    runs = [run("a", None, answers(0.9), **{by: "2"}), run("b", None, answers(0.898), **{by: "2"})]
    runs += [run("a", None, answers(0.68), dev=0.9, **{by: "1"})]
    findings = judge("x", runs, "accuracy")
    comparison, [earlier] = findings.comparison, findings.comparison.earlier
    assert [pair.difference for pair in comparison.pairs] == pytest.approx([0.002])
    assert [(p.a, p.b, p.difference) for p in earlier.changes] == [("a", "a", pytest.approx(0.22))]
    said = "On version 2 of the data a is 22.0 points better than itself on version 1"
    assert comparison.verdict[1].startswith(said)
    for shown in (html_report(findings), formats.markdown(comparison)):
        assert "Version 1 of the data, on the 1,000 test texts shared with the newest" in shown


def test_versions_meet_on_shared_unseen_texts_by_the_newest_labels():
    stale = ["差" if label == "好" else "好" for label in GOLD[:130]] + GOLD[130:]
    texts = [f"别{number}" for number in range(100)] + TEXTS[100:]
    then = {"gold": stale[::-1], "texts": texts[::-1], "rows": "c d", "seen": range(200)}
    comparison = compared([run("a", None, GOLD), run("a", None, stale[::-1], **then)])
    [earlier] = comparison.earlier
    assert (earlier.rows, earlier.relabelled) == (700, 30)
    assert earlier.changes[0].difference == pytest.approx(30 / 700)
    assert earlier.models[0].mean == pytest.approx(670 / 700)


def test_folds_meet_a_single_split_of_the_same_rows():
    one = run("b", None, GOLD[150:250], gold=GOLD[150:250], texts=TEXTS[150:250], rows="c d")
    comparison = compared([*folded("a", GOLD), replace(one, source="file")])
    assert (comparison.version, comparison.earlier[0].changes[0].rows) == (1, 100)
    assert comparison.verdict[0].startswith("b was trained on another split of the rows")
    lone = replace(one, source="file", seed=0)
    assert compared([*folded("a", GOLD), lone]).earlier[0].changes[0].p is None


@EITHER_RECORD
def test_a_studys_sizes_and_variants_stay_comparable(by):
    runs = [run("small", None, answers(0.7), size=100, **{"source": "1"} if by == "source" else {})]
    for name in ("plain", "augmented"):
        own = {by: "1" if name == "plain" else "2", "settings": {"data.train": f"{name}.csv"}}
        runs.append(replace(run("lr", None, answers(0.8), **own), variants=(name,)))
    comparison = compared(runs)
    assert (len(comparison.models), len(comparison.pairs), comparison.earlier) == (3, 3, [])


def test_runs_that_share_no_test_text_stand_apart():
    other = seeded("lstm", [0.9], rows="c d", texts=[f"别{text}" for text in TEXTS])
    comparison = compared(seeded("bert", [0.7]) + other)
    assert ([g.model for g in comparison.models], comparison.pairs) == (["bert"], [])
    assert [group.reason for group in comparison.apart] == ["scored on other test rows"]


def test_a_file_that_is_sorted_anew_and_then_corrected(project):
    rows, data = reviews(120), "data.train=reviews.csv"
    duibi.train(data)
    write_csv(project / "reviews.csv", rows[::-1])
    duibi.train(data, "model=counts_lr")
    comparison = duibi.compare()
    assert (comparison.version, len(comparison.pairs), comparison.pairs[0].rows) == (1, 1, 12)

    other = next(row.label for row in rows if row.label != rows[0].label)
    write_csv(project / "reviews.csv", [replace(rows[0], label=other), *rows[1:]])
    duibi.train(data)
    comparison = duibi.compare()
    assert (comparison.version, comparison.apart, len(comparison.earlier[0].pairs)) == (2, [], 1)
    assert comparison.next_steps == ["duibi train data.train=reviews.csv model=counts_lr"]

    store = Store.open()
    for each in store.runs(""):  # as the first release stored them
        store.client.delete_tag(each.info.run_id, DATA)
    comparison = duibi.compare()
    assert (comparison.version, comparison.apart, len(comparison.earlier)) == (3, [], 2)


def test_the_verdict_returns_to_a_version_that_is_launched_again(project):
    rows, data = reviews(120), "data.train=reviews.csv"
    duibi.multirun(data, "model=tfidf_lr,counts_lr")
    write_csv(project / "reviews.csv", [replace(rows[0], label=rows[1].label), *rows[1:]])
    duibi.train(data)
    assert duibi.compare().version == 2
    write_csv(project / "reviews.csv", rows)
    assert duibi.train(data).status == "reused"
    comparison = duibi.compare()
    assert (comparison.version, len(comparison.pairs), comparison.earlier[0].number) == (1, 1, 2)
    assert "within 0.02 points" in " ".join(duibi.compare(margin=0.02).verdict)


def test_runs_on_other_text_columns_say_so():
    other = run("a", None, GOLD, rows="c d", texts=[f"别{text}" for text in TEXTS])
    [apart] = compared([run("a", None, GOLD), replace(other, column="标题")]).apart
    assert apart.reason == "scored on other texts, with data.text=标题"
