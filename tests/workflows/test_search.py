"""Optuna's search. Under launchers and real workers it is tested in cluster/."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import optuna
import pytest
import yaml

import duibi
from duibi.config.compose import Composer
from duibi.config.overrides import quote_override
from duibi.launch.scheduler import Scheduler
from duibi.store.store import Store
from duibi.workflows.search_space import SearchSpace

SEARCH = "train", "-m", "--json", "data.train=reviews.csv", "hydra/sweeper=optuna"
STORED = "hydra.sweeper.storage=sqlite:///搜索.db", "hydra.sweeper.study_name=1"
C = "model.module.c"


def stored_trials():
    storage = optuna.storages.RDBStorage("sqlite:///搜索.db")
    trials = optuna.load_study(study_name="1", storage=storage).trials
    storage.engine.dispose()
    return trials


def drawn(sweep):
    space = SearchSpace(["+x=1", quote_override(f"+x={sweep}", multirun=True)], Composer())
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    return {tuple(space.overrides(study.ask(space.distributions).params)) for _ in range(40)}


@pytest.mark.parametrize(
    "sweep",
    [
        "range(8,32,8)",
        "range(3,0,-1)",
        "range(0,1,0.3)",
        "range(0.1,0.45,0.1)",
        "shuffle(range(2))",
        "null,好 评",
        "choice(true,[1,2])",
    ],
)
def test_a_sweep_gives_the_values_that_it_would_in_a_grid(sweep):
    assert drawn(sweep) == set(map(tuple, Composer().expand([f"+x={sweep}"])))


def test_an_interval_of_whole_numbers_has_both_its_ends():
    assert drawn("tag(log,int(interval(1,3)))") == {("+x=1",), ("+x=2",), ("+x=3",)}


def test_a_search_follows_its_seed(project, cli):
    search = *SEARCH, "hydra.sweeper.n_trials=1", f"{C}=interval(0,1)"
    first, again = cli(*search).json, cli(*search).json
    assert (again["hash"], again["status"]) == (first["hash"], "reused")
    assert cli(*search, "hydra.sweeper.sampler.seed=1").json["hash"] != first["hash"]


def test_a_stored_study_goes_on_with_new_trials(project, cli, monkeypatch):
    search = *SEARCH, *STORED, "hydra.sweeper.n_trials=1", f"{C}=interval(1,9)"
    first = cli(*search).json
    ran = cli(*search, "hydra.sweep.dir=second")
    assert ran.json["status"] == "trained"
    assert ran.json["metrics"]["dev/macro_f1"] <= first["metrics"]["dev/macro_f1"]
    assert f"Best on dev: {first['name']} ({first['hash'][:8]})" in ran.err
    assert yaml.safe_load(Path("second/optimization_results.yaml").read_bytes()) == {
        "name": "optuna",
        "best_params": stored_trials()[0].params,
        "best_value": first["metrics"]["dev/macro_f1"],
    }
    assert "has other choices" in cli(*search, f"{C}=1,2", code=2).err
    assert "another direction" in cli(*search, "hydra.sweeper.direction=minimize", code=2).err

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Scheduler, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        duibi.multirun(*search[3:])
    assert [trial.state.name for trial in stored_trials()] == ["COMPLETE", "COMPLETE", "FAIL"]


def test_the_grid_sampler_tries_each_point_of_the_params_once(project, cli):
    params = f"+hydra.sweeper.params.{C}='1,2'", "+hydra.sweeper.params.seed='range(5)'"
    search = *SEARCH, *STORED, "hydra/sweeper/sampler=grid", *params, "seed=0"
    names = sorted(line["name"] for line in cli(*search).lines)
    assert names == ["tfidf_lr c=1", "tfidf_lr c=2"]
    assert "has tried the whole grid" in cli(*search, code=2).err


def test_a_search_outlives_failed_trials_and_optuna_prints_nothing(project, small, cli, caplog):
    optuna.logging.get_logger("optuna").addHandler(caplog.handler)
    search = "hydra.sweeper.n_trials=2", "hydra.sweeper.n_jobs=1", "lr=interval(1e4,1e5)"
    ran = cli(*SEARCH, *small["lstm"], *search, code=1)
    optuna.logging.get_logger("optuna").removeHandler(caplog.handler)
    assert [line["status"] for line in ran.lines] == ["failed"] * 2
    assert not [record for record in caplog.records if record.name.startswith("optuna")]
    assert not list(project.glob("multirun/**/optimization_results.yaml"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (f"{C}=1", "nothing to choose"),
        (f"{C}=interval(2,1)", "the lower one first"),
        (f"{C}=tag(log,interval(0,1))", "must begin above 0"),
        (f"{C}=range(3,1)", "has no values"),
        (f"{C}=interval(-1,99)", "should be greater than 0"),
        ("hydra/sweeper/sampler=grid", "no steps for the grid sampler"),
        ("hydra.sweeper.n_trails=2", "Did you mean hydra.sweeper.n_trials?"),
        ("hydra.sweeper.n_jobs=0", "hydra.sweeper.n_jobs=0 is not allowed"),
        ("+hydra.sweeper.sampler.sed=1", "sampler cannot be built"),
        ("hydra.sweeper.sampler.n_startup_trials=few", "sampler failed"),
        ("hydra.sweeper.storage=optuna.db", "storage cannot be opened"),
        ("hydra.sweeper.storage=sqlite:///reviews.csv", "not a database"),
    ],
)
def test_a_mistake_in_a_search_is_named_before_any_training(project, cli, mistake, message):
    assert message in cli(*SEARCH, f"{C}=interval(1,2)", mistake, code=2).err
    assert not Store.open().runs("")


def test_mlflows_database_is_left_alone(project, cli):
    ran = cli(*SEARCH, f"{C}=1,2", "hydra.sweeper.storage=sqlite:///mlflow.db", code=2)
    assert "such as MLflow" in ran.err
    with closing(sqlite3.connect("mlflow.db")) as database:
        assert ("studies",) not in database.execute("SELECT name FROM sqlite_master").fetchall()


def test_a_search_names_its_extra(project, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "extra [optuna]" in cli(*SEARCH, f"{C}=1,2", code=2).err


def test_hydras_own_sweeper_takes_params(project):
    (project / "conf/sweep").mkdir(parents=True)
    config = "# @package _global_\nhydra: {sweeper: {params: {seed: '0,1'}}}"
    (project / "conf/sweep/seeds.yaml").write_text(config, "utf-8")
    results = duibi.multirun("data.train=reviews.csv", "+sweep=seeds")
    assert [result.status for result in results] == ["trained", "reused"]
