"""The overrides that a run keeps, and the commands that `compare` makes of them."""

import shlex

import pandas
import pytest
from samples import reviews, write_csv

import duibi
from duibi.config.overrides import quote_override, recorded_overrides

DATA = "data.train=reviews.csv"


@pytest.fixture
def assert_repeats(cli):
    def check(experiment):
        for group in (groups := duibi.compare(experiment).models):
            lines = cli(*shlex.split(group.command)[1:], "--json").lines
            assert {line["hash"] for line in lines} == set(group.hashes)
            assert {(line["status"], line["experiment"]) for line in lines} == {
                ("reused", experiment)
            }
        return [group.command for group in groups]

    return check


@pytest.mark.parametrize(
    "typed",
    [
        "data.train=我的 评论.csv",
        "data.train='a,b.csv'",
        "data.label='1'",
        "data.label_separator=,",
        "name=1e5",
        "trainer.min_epochs=2",
        "+model.module.c=2",
        "~model.encoder.layers",
    ],
)
def test_an_override_is_recorded_as_it_was_typed(typed):
    assert recorded_overrides([quote_override(typed, multirun=False)]) == [typed]


def test_where_a_run_ran_is_not_recorded():
    given = ["lr=1", "runtime.threads=1", "hydra/launcher=joblib", "hydra.sweeper.storage=x"]
    kept = ["lr=2", "hydra.searchpath=[x]"]
    assert recorded_overrides([*given, *kept]) == kept


def test_a_reused_runs_command_names_the_experiment_that_shows_it(project, assert_repeats):
    given = [DATA, "model.module.c=2", "epochs=3", "seed=4"]
    run = duibi.train("name=first", *given, "runtime.threads=1")
    assert duibi.show(run).overrides == ["name=first", *given]
    duibi.train(*given, "name=2")
    duibi.train(*given)
    assert assert_repeats("2") == [f"duibi train {DATA} model.module.c=2 name=2"]
    assert_repeats("first")
    assert_repeats("reviews")


def test_a_studys_command_trains_its_winner_on_each_fold(project, assert_repeats):
    study = "folds: 2\nmodels: {tfidf_lr: {model.module.c: [1, 2]}, counts_lr: }"
    (project / "study.yaml").write_text(study, "utf-8")
    duibi.sweep("study.yaml", DATA)
    assert f"duibi train -m model=counts_lr {DATA} data.folds=2 seed=0,1" in assert_repeats(
        "reviews"
    )


def test_folds_with_a_teacher_each_get_a_command_each(project, cli):
    study = "folds: 2\nteachers: {big: {model: counts_lr}}\nmodels: {tfidf_lr: {teacher: big}}"
    (project / "study.yaml").write_text(study, "utf-8")
    [group] = duibi.sweep("study.yaml", DATA).comparison.models
    again = [cli(*shlex.split(each)[1:], "--json").json for each in group.command.split(" && ")]
    assert [(run["hash"], run["status"]) for run in again] == [(h, "reused") for h in group.hashes]


def test_a_dataframes_command_keeps_a_test_file(project):
    frame = pandas.DataFrame([(e.text, e.label) for e in reviews(60)], columns=["text", "label"])
    write_csv(project / "test.csv", reviews(20, seed=1))
    duibi.train("data.test=test.csv", data=frame)
    assert duibi.compare().models[0].command == "duibi.multirun('data.test=test.csv', data=frame)"
