from importlib.resources import files

import pytest
import yaml
from annotated import MAKERS, write_lines
from samples import reviews, write_csv

import duibi
from duibi.encoders import Tfidf, WordPieces, loading

SHIPPED = [f.name[:-5] for f in files("duibi.experiments").iterdir() if f.name.endswith(".yaml")]
STUDY = """
settings:
  data: {train: reviews.csv}
  epochs: 5
seeds: [0, 1, 2]
folds: null
models:
  tfidf_lr: {model.module.c: [0.001, 10]}
  lstm:
    lr: [1e-7, 2e-2]
    batch_size: 16
    model: {encoder: {embedding: 16, hidden: 16, dropout: 0}}
"""


@pytest.fixture
def study(project):
    (project / "study.yaml").write_text(STUDY, encoding="utf-8")
    return "study.yaml"


def test_a_grid_is_tuned_on_dev_and_its_winner_repeated_over_seeds(study, cli):
    *runs, comparison = cli("sweep", study, "--json").lines
    assert [(run["name"].split()[0], run["status"]) for run in runs] == [
        *[("tfidf_lr", "trained")] * 2,
        *[("lstm", "trained")] * 4,
    ]
    lstm = next(group for group in comparison["models"] if group["model"] == "lstm")
    assert (lstm["settings"], lstm["seeds"]) == ({"lr": "0.02"}, [0, 1, 2])
    assert comparison == cli("compare", "--json").json
    assert {run.status for run in duibi.sweep(study).results} == {"reused"}


def test_a_dry_run_lists_what_is_done_and_trains_nothing(study, cli):
    duibi.sweep(study, "model=tfidf_lr")
    *plan, totals = cli("sweep", study, "--dry-run", "--json", "seed=0,1", "lr=1e-3,2e-3").lines
    assert totals["hours"] == pytest.approx(3 * plan[2]["seconds"] / 3600)
    assert 0 < totals["disk_gb"] < totals["free_gb"]
    assert [run["done"] for run in plan] == [True] * 2 + [False] * 4
    assert [run["winner_only"] for run in plan[2:]] == [False, True] * 2
    assert [group.model for group in duibi.compare().models] == ["tfidf_lr"]


def test_cheap_models_run_first_with_all_their_seeds(project, tiny_bert, cli):
    text = "seeds: [0, 1]\nfolds: null\nmodels: {bert: , lstm: {lr: [1e-3, 2e-3]}, tfidf_lr: }"
    (project / "study.yaml").write_text(text, encoding="utf-8")
    settings = ["data.train=reviews.csv", f"model.pretrained={tiny_bert}", "epochs=1"]
    ran = cli("sweep", "study.yaml", "--json", *settings)
    assert [run["model"] for run in ran.lines[:-1]] == ["tfidf_lr", *["lstm"] * 3, *["bert"] * 2]
    assert "[6/6 done, 0 reused, 0 failed]" in ran.err
    assert " left]" in ran.err
    assert "2 settings in" in cli("compare").out


def test_a_list_of_grids_with_every_seed_for_each(project):
    grids = "[{batch_size: 8, lr: 1e-3}, {batch_size: 32, lr: 2e-3}]"
    text = f"repeat: all\nseeds: [0, 1]\nmodels: {{lstm: {grids}}}"
    (project / "study.yaml").write_text(text, encoding="utf-8")
    groups = duibi.sweep("study.yaml", "data.train=reviews.csv", "epochs=1").comparison.models
    assert sorted((g.settings["batch_size"], g.settings["lr"], g.seeds) for g in groups) == [
        ("32", "0.002", [0, 1]),
        ("8", "0.001", [0, 1]),
    ]


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.slow
def test_shipped_studies_run_on_a_users_file(project, tiny_lm, name):
    few = ["epochs=1", "seed=0", "data.limit=24", "max_len=16", "lr=1e-3"]
    described = yaml.safe_load((files("duibi.experiments") / f"{name}.yaml").read_bytes())
    own = "reviews.csv"
    if make := MAKERS.get(described.get("settings", {}).get("task")):
        own = write_lines(project / "rows.jsonl", make(40))
    rows = {*described.get("models", ()), *described.get("variants", ())}
    if "bart" in rows:  # which cannot start from a BERT
        rows.remove("bart")
        few.append(f"model={','.join(rows)}")
    if name in ("baselines", "batch_size", "warmup", "skewed"):  # their axes are plain, and long
        few += ["batch_size=16", "warmup=0.1"] + ["model.module.max_iterations=9"] * (
            name == "skewed"
        )
    if name == "few_shot":  # whose prompt needs labels that the model can spell
        write_csv(project / own, reviews(120, labels="好差"))
    if name == "encoders":  # given the same weights, BERT's relatives are the same runs
        rows = {"bert", "bert_frozen"}
    outcome = duibi.sweep(name, f"data.train={own}", f"model.pretrained={tiny_lm}", *few)
    assert {group.model for group in outcome.comparison.models} == rows
    assert not [result.error for result in outcome.results if result.error]


def test_a_sweep_featurizes_and_loads_weights_once(project, small, monkeypatch):
    write_csv(project / "reviews.csv", reviews(400))
    calls = []

    def count(owner, name):
        original = getattr(owner, name)

        def counting(*arguments):
            if name == "_load" or len(arguments[1]) == 280:  # not the check on fewer rows
                calls.append(original.__qualname__)
            return original(*arguments)

        monkeypatch.setattr(owner, name, counting)

    for owner, name in [(Tfidf, "fit"), (WordPieces, "fit"), (loading, "_load")]:
        count(owner, name)
    duibi.multirun(*small["tfidf_lr"], "model.module.c=1,2,3")
    duibi.multirun(*small["bert"], "seed=0,1", "max_len=8,16", "epochs=1")
    assert calls == ["Tfidf.fit", "_load", "WordPieces.fit"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: [0]", "models is missing"),
        ("models: {bert: }\nreference: brt", "Did you mean bert"),
        (
            "settings: {data.train: reviews.csv}\nmodels: {lstm: }\nvariants: {b: {data.seed: 1}}",
            "different dev",
        ),
        ("variants: {bare: {lr: 1}}", "needs one model"),
        ("models: [bert", "cannot be read"),
        ("models: {lstm: {seed: [0, 1]}}", "under seeds:"),
        ("settings: {data.train: reviews.csv}\nmodels: {tfidf_lr: , lstm: {lrr: 1}}", "lrr"),
    ],
)
def test_a_bad_study_is_refused(project, cli, text, message):
    (project / "bad.yaml").write_text(text, encoding="utf-8")
    assert message in cli("sweep", "bad.yaml", code=2).err


def test_a_baseline_is_forecast_though_it_takes_no_step(project):
    rows = write_lines(project / "rows.jsonl", MAKERS["tag"](40))
    runs = duibi.forecast("resume_ner", f"data.train={rows}", "model=baseline").runs
    assert [run.name for run in runs] == [f"baseline data.fold={fold}" for fold in range(3)]
    assert all(run.error is None and run.seconds > 0 for run in runs)
