"""Hydra's launchers and sweepers. Slurm has tests of its own."""

import yaml
from annotated import questions, write_lines
from samples import reviews, write_csv

import duibi
from duibi.runs.tracking.run_files import StoredFiles
from duibi.runs.tracking.store import Store


def test_a_launcher_gives_the_same_runs_and_gets_only_those_not_done(project, cli):
    write_csv(project / "评论 (1).csv", reviews(60))
    sweep = ["train", "-m", "--json", "data.train=评论 (1).csv", "model.module.c=1,2", "seed=0,1"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    ran = cli(*sweep, *launcher)
    assert [line["status"] for line in ran.lines] == ["trained", "reused"] * 2
    assert "Sent 2 runs" in ran.err
    assert all(duibi.reproduce(line["hash"]).match for line in ran.lines[::2])
    assert "Sent" not in cli(*sweep, *launcher).err


def test_optuna_maximises_the_dev_score_and_a_second_search_is_reused(project, small, cli):
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "lr=tag(log,interval(1e-4,0.1))"]
    ran = cli(
        "train",
        "-m",
        "--json",
        *small["lstm"],
        "model.encoder.dropout=0",
        "epochs=4",
        "name=搜索",
        *search,
    )
    scores = [line["metrics"]["dev/macro_f1"] for line in ran.lines]
    [summary] = project.glob("multirun/**/optimization_results.yaml")
    assert yaml.safe_load(summary.read_bytes())["best_value"] == max(scores) > min(scores)
    assert "[I " not in ran.err
    again = duibi.multirun(
        *small["lstm"], "model.encoder.dropout=0", "epochs=4", "name=搜索", *search
    )
    assert [result.status for result in again] == ["reused"] * 4
    assert len(Store.open().runs("")) == 4


def test_a_search_names_a_mistake_and_survives_failed_trials(project, small, cli):
    search = ["train", "-m", "--json", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2"]
    assert "cannot be read" in cli(*search, "data.train=absent.csv", "lr=interval(1,2)", code=2).err
    ran = cli(*search, *small["lstm"], "lr=interval(1e4,1e5)", code=1)
    assert [line["status"] for line in ran.lines] == ["failed"] * 2


def test_a_search_under_a_launcher_has_its_tasks_model_and_an_audit(project):
    rows = write_lines(project / "rows.jsonl", questions(30))
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=1", "task.stride=range(8,16)"]
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]
    [run] = duibi.multirun("task=qa", f"data.train={rows}", *search, *launcher)
    assert (run.model, run.status) == ("baseline", "trained")
    assert StoredFiles.find(run.hash).audit().rows == run.rows
