from collections import Counter
from itertools import chain

import pytest
from annotated import MAKERS, write_lines
from hypothesis import given, strategies as st
from samples import plan, reviews, write_csv

import duibi
from duibi.data import Example
from duibi.data.cutting import Cut
from duibi.errors import UserError
from duibi.store.store import GROUP, SCORED_ON, Store
from duibi.workflows.sweep import Sweep

DATA = "data.train=reviews.csv"


def folds_of(rows, count, by="random", seed=0, **others):
    cut = Cut({"train": rows, **others}, by, seed)
    return [cut.splits(count, index) for index in range(count)]


def sweep(project, text, *overrides):
    (project / "study.yaml").write_text(text, encoding="utf-8")
    return Sweep("study.yaml", overrides)


def turns(project, text, *overrides):
    """The seed and the fold of each run of the study's one setting."""
    [[point]] = sweep(project, f"{text}\nmodels: {{lstm: }}", *overrides).contests
    return [(job.settings.seed, job.settings.data.fold) for job in point]


@given(
    st.lists(st.tuples(st.integers(0, 40), st.sampled_from("xyz"), st.integers(0, 15)), min_size=1),
    st.integers(2, 5),
    st.sampled_from(["random", "group"]),
)
def test_dev_is_cut_once_and_no_text_or_group_straddles_a_fold(cells, count, by):
    rows = [Example(str(text), label, group=str(group)) for text, label, group in cells]
    folds = folds_of(rows, count, by)
    assert Counter(chain(folds[0]["dev"], *(each["test"] for each in folds))) <= Counter(rows)
    for fold, turned in zip(folds, folds_of(rows[::-1], count, by), strict=True):
        assert Counter(chain(*fold.values())) == Counter(rows)
        assert fold["dev"] == Cut({"train": rows}, by, 0).splits()["dev"]
        assert fold["test"] == turned["test"][::-1]
        units = [{e.group if by == "group" else e.text for e in part} for part in fold.values()]
        assert sum(map(len, units)) == len(set.union(*units))


def test_each_class_is_dealt_evenly_and_a_lone_row_always_trains():
    sizes = {"a": 500, "b": 125, "c": 25, "d": 1}
    rows = [Example(f"{x}{n}", x) for x, size in sizes.items() for n in range(size)]
    for fold in folds_of(rows, 5):
        assert Counter(e.label for e in fold["test"]) == {"a": 80, "b": 20, "c": 4}
        assert rows[-1] in fold["train"]


def test_a_row_of_a_given_dev_file_is_in_no_fold():
    rows = reviews(50)
    tested = [e for fold in folds_of(rows, 4, dev=rows[:10]) for e in fold["test"]]
    assert Counter(tested) == Counter(rows[10:])


def test_folds_are_ordinary_runs_of_one_group(project):
    results = duibi.multirun(DATA, "data.folds=3", "seed=0,1,2")
    assert [result.name for result in results] == [f"tfidf_lr data.fold={k}" for k in range(3)]
    assert [result.rows for result in results] == [{"train": 64, "dev": 24, "test": 32}] * 3
    runs = [run.data for run in Store.open().runs("")]
    assert len({(run.tags[GROUP], run.tags[SCORED_ON]) for run in runs}) == 1
    assert {(r.params["data.folds"], r.params["data.fold"]) for r in runs} == {
        ("3", k) for k in "012"
    }
    again = duibi.train(DATA, "data.folds=3", "data.fold=1")
    assert (again.status, again.hash) == ("reused", results[1].hash)
    assert duibi.reproduce(results[2].hash).match


def test_other_folds_caps_or_labels_are_another_group(project):
    jobs = [
        plan(DATA, "data.folds=3", each) for each in ("seed=1", "data.limit=20", "data.folds=4")
    ]
    assert len({job.group for job in jobs}) == 3
    assert jobs[0].scored_on == jobs[1].scored_on != jobs[2].scored_on != plan(DATA).scored_on
    assert plan(DATA, "data.folds=3", "data.limit=999").group == jobs[0].group


@pytest.mark.parametrize("task", MAKERS)
def test_every_task_is_dealt_to_folds(project, task):
    given = f"data.train={write_lines(project / 'rows.jsonl', MAKERS[task](40))}", f"task={task}"
    jobs = [plan(*given, "model=lstm", "data.folds=3", f"seed={seed}") for seed in range(3)]
    lines = [e.line for job in jobs for e in job.dataset.splits["test"]]
    assert len({*lines, *(e.line for e in jobs[0].dataset.splits["dev"])}) == 40
    assert len(lines) == len(set(lines)) == 40 - jobs[0].dataset.rows["dev"]
    assert len({job.group for job in jobs}) == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.folds=5 data.test=reviews.csv", "cuts its own test rows"),
        ("data.folds=5 data.time=text", "split by time"),
        ("data.folds=5 data.fold=5", "the last is 4"),
        ("data.fold=1", "needs their number"),
        ("data.folds=1", "greater than or equal to 2"),
        ("data.folds=97", "too few different texts outside dev for 97 folds.*data.folds=96"),
        ("data.folds=5 data.label=label data.group=label", "too few different groups"),
    ],
)
def test_folds_that_cannot_be_dealt_are_refused(project, overrides, message):
    with pytest.raises(UserError, match=message):
        plan(DATA, *overrides.split())


def test_a_study_on_few_test_rows_runs_folds_in_place_of_seeds(project):
    assert turns(project, "", DATA) == [(k, k) for k in range(5)]
    assert turns(project, "seeds: [7, 9]", DATA) == [(7, 0), (9, 1)]
    assert turns(project, "folds: 3", DATA) == turns(project, "", DATA, "data.folds=3")
    assert turns(project, "folds: 3", DATA, "seed=1") == [(1, 1)]
    write_csv(project / "large.csv", [Example(str(n), "ab"[n % 2]) for n in range(10_000)])
    large = "data.train=large.csv", "data.text=text", "data.near_copies=false"
    assert turns(project, "seeds: [0, 1]", *large, "data.eval_limit=999") == [(0, 0), (1, 1)]
    write_csv(project / "test.csv", reviews(10, seed=1))
    for kept in (large, [DATA, "data.folds=null"], [DATA, "data.test=test.csv"]):
        assert turns(project, "seeds: [0, 1]", *kept) == [(0, None), (1, None)]


def test_a_study_tunes_on_one_fold_and_each_fold_has_its_own_teacher(project):
    text = """
    seeds: [0, 1]
    teachers: {big: {model: tfidf_lr}}
    variants: {taught: {model: counts_lr, teacher: big, model.module.c: [0.001, 10]}}
    """
    (project / "study.yaml").write_text(text, encoding="utf-8")
    records = [duibi.show(run.hash) for run in duibi.sweep("study.yaml", DATA).results]
    assert [record.config.data.fold for record in records] == [0, 1, 0, 0, 1]
    assert [record.teacher.config.data.fold for record in records[2:]] == [0, 0, 1]
    assert records[2].folds_group != records[3].folds_group == records[4].folds_group
    assert turns(project, "seeds: [0, 1]", DATA, f"teacher={duibi.train(DATA).hash}") == [
        (0, None),
        (1, None),
    ]


def test_a_folds_pretraining_never_reads_its_test_texts(project):
    text = """
    seeds: [0, 1]
    pretrain: {own: {model: bert_small}}
    variants: {a: {model: bert_small, model.pretrained: own}}
    """
    study = sweep(project, text, DATA)
    for stage, job in zip(study.stages["own"], study.contests[0][0], strict=True):
        read = {e.text for rows in stage.dataset.splits.values() for e in rows}
        assert read == {e.text for e in job.dataset.splits["train"]}
