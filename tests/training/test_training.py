import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import history, reviews, untrained, write_csv
from sklearn.metrics import f1_score

import duibi
from duibi.data import Example
from duibi.launch.progress import Progress
from duibi.store.store import Store
from duibi.tasks import Classify
from duibi.training import BertModule
from duibi.training.datamodule import TextDataModule
from duibi.workflows.train import launch_runs


def given_splits(project, **splits):
    return [f"data.{s}={write_csv(project / f'{s}.csv', rows)}" for s, rows in splits.items()]


@pytest.mark.parametrize("model", ["lstm", "bert"])
def test_the_best_epoch_is_the_summary_the_objective_and_the_weights(
    project, small, monkeypatch, model
):
    scripted, score, seen = iter([0.6, 0.9, 0.7]), Classify.score, []

    def scripted_score(self, gold, predicted):
        scores = score(self, gold, predicted)
        if len(seen) < 3:
            seen.append((predicted, next(scripted)))
        found = [value for predictions, value in seen if predictions is predicted]
        return scores | {"macro_f1": found[0]} if found else scores

    monkeypatch.setattr(Classify, "score", scripted_score)
    splits = given_splits(project, dev=reviews(20, seed=1), test=reviews(20, seed=1))
    result = duibi.train(*small[model], "epochs=3", *splits)

    assert history(result, "epoch/dev_macro_f1") == {1: 0.6, 2: 0.9, 3: 0.7}
    assert Store.open().client.get_run(result.run_id).data.metrics["dev/macro_f1"] == 0.9
    assert result.objective == 0.9
    kept = duibi.predict(result.hash, project / "test.csv")
    assert kept == seen[1][0] != seen[2][0]
    with Store.open().artifact(Store.open().find(result.hash), "predictions_test.jsonl") as path:
        tested = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert [row["probabilities"] for row in tested] == [row.probabilities for row in kept]


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
def test_test_rows_never_reach_the_weights(project, small, model):
    others = [Example(row.text * 3 + "生僻字", "好评") for row in reviews(30, seed=2)]
    first, second = (
        duibi.train(*small[model], *given_splits(project, test=rows))
        for rows in (reviews(20, seed=1), others)
    )
    assert first.hash != second.hash
    assert first.weights_sha256 == second.weights_sha256


@pytest.mark.parametrize(
    ("count", "batch_size"), [(3870, 128), (40, 128), (40, 1), (40, 7), (40, 64)]
)
def test_every_row_is_predicted_and_scored(project, small, count, batch_size):
    rows = reviews(count)
    model, _ = untrained(small["lstm"], rows)
    predicted = model.predict(rows, model.rows(rows), batch_size)
    assert [found.text for found in predicted] == [row.text for row in rows]
    assert [e.label for e in predicted] == [e.label for e in model.predict(rows, model.rows(rows))]
    expected = f1_score([e.label for e in rows], [e.label for e in predicted], average="macro")
    assert model.task.score(rows, predicted)["macro_f1"] == pytest.approx(expected)


@pytest.mark.parametrize("count", [3870, 40])
def test_an_epoch_trains_on_every_row_once(project, small, count):
    model, corpus = untrained(small["lstm"], reviews(count))
    model.max_len = None
    data = TextDataModule(corpus, model, 128, accumulate=2, epochs=1, seed=0)
    batches = [part for step in data.train_dataloader() for part in step.parts]
    assert sum(int((part.targets >= 0).sum()) for part in batches) == count
    tokens = sum(int(part.batch.lengths.sum()) for part in batches)
    assert tokens == corpus.features["train"].lengths.sum()


def test_warm_up_counts_optimizer_steps(project, small):
    splits = given_splits(project, train=reviews(320), dev=reviews(4, 1), test=reviews(4, 2))
    axes = ["batch_size=8", "accumulate=4", "epochs=10", "warmup=0.1", "lr=1e-3"]
    result = duibi.train(*small["bert"], *splits, *axes, "max_len=4", "model.encoder.layers=1")
    rates = history(result, "train/lr")
    assert duibi.show(result.hash).training.steps == max(rates) == 100
    assert max(rates, key=rates.get) == 10
    assert [rates[5], rates[10], rates[100]] == pytest.approx([5e-4, 1e-3, 1e-3 / 91])
    assert history(duibi.train(*small["bert"], "warmup=2"), "train/lr")[2] == 3e-3


def test_accumulating_equals_one_larger_batch(project, small):
    plain = [*small["bert"], "model.encoder.dropout=0", "runtime.precision=fp32"]
    whole = duibi.train(*plain, "batch_size=36")  # 84 rows, so the last step is short and uneven
    pieces = duibi.train(*plain, "batch_size=9", "accumulate=4")
    assert history(pieces, "train/loss") == pytest.approx(history(whole, "train/loss"), abs=1e-5)


def test_bert_does_not_decay_biases_and_norms(project, small):
    model, _ = untrained(small["bert"], reviews(8))
    module = BertModule(model.network, model.hardware, 1e-3, 0.1, weight_decay=0.01, clip=1.0)
    groups = module.configure_optimizers().param_groups
    decays = {weight: group["weight_decay"] for group in groups for weight in group["params"]}
    for name, weight in module.named_parameters():
        assert decays[weight] == (0 if "bias" in name or "LayerNorm" in name else 0.01), name


def test_gradients_are_clipped(project, small, monkeypatch):
    norms, step = [], torch.optim.AdamW.step

    def measuring(self, closure=None):
        weights = [weight for group in self.param_groups for weight in group["params"]]
        norms.append(float(torch.nn.utils.get_total_norm([weight.grad for weight in weights])))
        return step(self, closure)

    monkeypatch.setattr(torch.optim.AdamW, "step", measuring)
    duibi.train(*small["bert"], "model.module.clip=0.001")
    assert norms == pytest.approx([0.001] * 6, rel=1e-3)


def test_max_len_auto_covers_95_percent_of_the_training_rows(project, small, cli):
    rows = [Example("好" * n, "ab"[n % 2]) for n in range(1, 101)]
    splits = given_splits(project, train=rows, dev=[Example("差" * 500, "a")], test=reviews(4))
    ran = cli("train", "--json", *small["bert"], *splits)
    assert duibi.show(ran.json["hash"]).training.max_len == 96 + 2
    assert "max_len=98 truncated 4 train, 1 dev, 0 test rows, and " in ran.err
    assert "of the training tokens; 0.0% of dev tokens are unknown" in ran.err


@pytest.mark.parametrize(("model", "lr"), [("bert", "1e30"), ("lstm", "1e4")])
def test_a_diverged_run_fails_alone_and_has_no_score(project, small, cli, model, lr):
    bad, good = cli("train", "-m", "--json", *small[model], f"lr={lr},1e-3", code=1).lines
    assert (bad["status"], bad["metrics"], good["status"]) == ("failed", {}, "trained")
    run = Store.open().client.get_run(bad["run_id"])
    assert run.info.status == "FAILED"
    assert run.data.tags["duibi.error"].startswith("diverged")
    assert not [name for name in run.data.metrics if name.startswith(("dev/", "test/"))]
    assert [group.hashes for group in duibi.compare(every_group=True).models] == [[good["hash"]]]
    assert "did not finish: diverged" in cli("predict", bad["hash"], "--text", "好", code=2).err


def test_a_small_models_peak_memory_is_its_own(project, small):
    sizes = "model.encoder.hidden=1024,8"
    large, little = duibi.multirun(*small["lstm"], "epochs=1", "data.limit=16", sizes)
    assert large.cost.peak_memory_mb > 130  # 8.5 million weights, their gradients and two moments
    assert little.cost.peak_memory_mb < large.cost.peak_memory_mb / 4


def test_training_leaves_the_process_as_it_was(project, small):
    def state():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            torch.are_deterministic_algorithms_enabled(),
            torch.get_num_threads(),
            signal.getsignal(signal.SIGINT),
            Path.cwd(),
        )

    before = state()
    duibi.train(*small["bert"], "runtime.threads=3")
    assert state() == before


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_stopped_run_is_not_a_success(project, small, number, raised):
    class Stopping(Progress):
        def advance(self, run, step, steps):
            if step == 2:
                signal.raise_signal(number)

    with pytest.raises(raised) as stop:
        launch_runs(small["lstm"], multirun=False, progress=Stopping())
    assert getattr(stop.value, "code", 143) == 143
    assert [run.info.status for run in Store.open().runs("")] == ["KILLED"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
