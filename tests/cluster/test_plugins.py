"""Hydra's launchers and sweepers. Slurm has tests of its own."""

import re

import pytest
import yaml
from annotated import questions, write_lines
from samples import reviews, write_csv

import duibi
from duibi.store.run_files import StoredFiles
from duibi.store.store import Store


def test_a_launcher_gives_the_same_runs_and_gets_only_those_not_done(project, cli):
    write_csv(project / "评论 (1).csv", reviews(60))
    sweep = ["train", "-m", "--json", "data.train=评论 (1).csv", "model.module.c=1,2", "seed=0,1"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    ran = cli(*sweep, *launcher)
    assert [line["status"] for line in ran.lines] == ["trained", "reused"] * 2
    assert "Sent 2 runs" in ran.err
    assert all(duibi.reproduce(line["hash"]).match for line in ran.lines[::2])
    assert "Sent" not in cli(*sweep, *launcher).err


@pytest.mark.workers
def test_optuna_maximises_the_dev_score_and_a_second_search_is_reused(project, small, cli):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "lr=tag(log,interval(1e-4,0.1))"]
    given = [*small["lstm"], "model.encoder.dropout=0", "epochs=4", "name=搜索", *search]
    scores = [
        line["metrics"]["dev/macro_f1"] for line in cli("train", "-m", "--json", *given).lines
    ]
    [summary] = project.glob("multirun/**/optimization_results.yaml")
    assert yaml.safe_load(summary.read_bytes())["best_value"] == max(scores) > min(scores)
    assert [result.status for result in duibi.multirun(*given)] == ["reused"] * 4
    assert len(Store.open().runs("")) == 4


def test_a_search_sends_its_trials_to_a_launcher_in_batches(project, cli):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]
    search = ["train", "-m", "--json", "data.train=reviews.csv", "model.module.c=interval(1,9)"]
    search += ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", *launcher]
    ran = cli(*search)
    assert [line["status"] for line in ran.lines] == ["trained"] * 3
    assert re.findall(r"Sent (\d) runs", ran.err) == ["2", "1"]
    assert "Sent" not in cli(*search).err


@pytest.mark.parametrize("sweeper", ["optuna", "basic"])
def test_a_sweeper_under_a_launcher_has_its_tasks_model_and_an_audit(project, sweeper):
    (project / "conf/sweep").mkdir(parents=True)
    config = "# @package _global_\nhydra: {sweeper: {params: {task.stride: 'range(8,9)'}}}"
    (project / "conf/sweep/strides.yaml").write_text(config, "utf-8")
    sweep = ["+sweep=strides", f"hydra/sweeper={sweeper}"]
    sweep += ["hydra.sweeper.n_trials=1"] * (sweeper == "optuna")
    rows = write_lines(project / "rows.jsonl", questions(30))
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]
    [run] = duibi.multirun("task=qa", f"data.train={rows}", *sweep, *launcher)
    assert (run.model, run.status) == ("baseline", "trained")
    assert StoredFiles.find(run.hash).audit().rows == run.rows
