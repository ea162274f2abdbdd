"""What a user of Lightning expects: callbacks, loggers, own optimizers and a plain Trainer."""

import shutil
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from graphs import emulate_graphs, has_the_eager_weights, was_replayed
from samples import history, plan

import duibi
from duibi.analysis.calibration import Chances
from duibi.config.trainer_options import trainer_options
from duibi.config.user_code import project_on_path
from duibi.launch.progress import Progress
from duibi.store.store import Store
from duibi.workflows.train import launch_runs

STOCK = "pytorch_lightning.callbacks"


@pytest.fixture
def lstm(project, small):
    """Overrides for an LSTM with 6 steps in each epoch."""
    shutil.copy(Path(__file__).with_name("own_parts.py"), project)
    return small["lstm"]


def train(*overrides):
    result = duibi.train(*overrides)
    assert result.status == "trained", result.error
    return result


def weights(result):
    return duibi.predictor(result, trust=True).torch_model.network.state_dict()


def module_of(name):
    return f"model.module._target_=own_parts.{name}"


class StopAt(Progress):
    def __init__(self, step):
        self.step = step

    def advance(self, run, step, steps):
        if step == self.step:
            raise KeyboardInterrupt


def test_parameter_groups_keep_their_own_rates(lstm):
    start = duibi.lightning(*lstm)[0].network.state_dict()
    end = weights(train(*lstm, module_of("StillEncoder")))
    moved = {name.partition(".")[0] for name in start if not torch.equal(start[name], end[name])}
    assert moved == {"head"}


def test_a_users_scheduler_takes_the_place_of_the_warm_up(lstm):
    rates = history(train(*lstm, module_of("Halving"), "epochs=3"), "train/lr")
    assert list(rates.values()) == pytest.approx([0.02] * 6 + [0.01] * 6 + [0.005] * 6)


@pytest.mark.parametrize("kind", ["WeightAveraging", "EMAWeightAveraging"])
def test_the_averaged_weights_are_the_ones_scored_and_stored(lstm, kind):
    result = train(*lstm, f"callbacks.mean._target_={STOCK}.{kind}")
    assert result.weights_sha256 != train(*lstm).weights_sha256
    store = Store.open()
    with store.artifact(store.find(result.hash), "predictions_dev.jsonl") as path:
        rows = Chances.read(path)
        again = duibi.predict(result, path)
    chances = [list(example.probabilities.values()) for example in again]
    torch.testing.assert_close(torch.tensor(chances), torch.tensor(rows.logs).exp().float())
    assert duibi.reproduce(result).match  # and without --trust


@pytest.mark.parametrize(
    "extra",
    [
        ["callbacks=[early_stopping,ema]", "callbacks.early_stopping.min_delta=1"],
        [module_of("OnPlateau")],
    ],
    ids=["early stopping", "plateau"],
)
def test_it_is_killed_and_resumed_to_the_same_bits(lstm, extra):
    given = [*lstm, "epochs=4", *extra]
    undisturbed = train(*given)
    steps = duibi.show(undisturbed).training.steps
    assert steps == (18 if len(extra) > 1 else 24)  # two epochs of patience after the first
    rates = history(undisturbed, "train/lr")
    Store.open().client.delete_run(undisturbed.run_id)
    for step in (7, 10, 16):
        with pytest.raises(KeyboardInterrupt):
            launch_runs([*given, "runtime.checkpoint_seconds=0"], False, StopAt(step))
    resumed = train(*given)
    assert resumed.weights_sha256 == undisturbed.weights_sha256
    assert (duibi.show(resumed).training.steps, history(resumed, "train/lr")) == (steps, rates)


def test_what_only_watches_works_and_changes_neither_hash_nor_bits(project, lstm):
    plain = train(*lstm)
    watching = ["callbacks=[lr_monitor,checkpoint]", "trainer.profiler=simple"]
    watching += ["trainer.logger._target_=pytorch_lightning.loggers.CSVLogger"]
    watching += ["trainer.logger.save_dir=csv", "trainer.log_every_n_steps=2"]
    watched = train(*lstm, *watching)  # not reused, or they would see nothing
    assert (watched.hash, watched.weights_sha256) == (plain.hash, plain.weights_sha256)
    assert duibi.train(*lstm, *watching).status == "reused"

    rates, monitored = history(watched, "train/lr"), history(watched, "lr-AdamW/pg1")
    assert monitored == pytest.approx({step: rates[step] for step in range(2, 13, 2)})
    folder = project / "lightning_logs" / plain.hash[:12]
    [checkpoint] = folder.glob("checkpoints/*.ckpt")
    assert checkpoint.name.startswith(f"epoch={duibi.show(plain).training.best_epoch - 1}")
    assert "training_step" in (folder / "fit-profile.txt").read_text("utf-8")
    [table] = project.glob("csv/*/*/metrics.csv")
    assert {"train/loss", "dev/accuracy"} <= set(table.read_text("utf-8").split()[0].split(","))

    shutil.rmtree(project / "csv")
    assert duibi.reproduce(watched).match
    assert not (project / "csv").exists()


def test_what_steers_is_in_the_hash_unless_the_model_has_no_epochs(lstm, small):
    given = [[], ["callbacks=ema"], ["callbacks=ema", "callbacks.ema.decay=0.5"]]
    given += [["trainer.val_check_interval=0.5"], ["+callbacks.own._target_=own_parts.Thaw"]]
    assert len({plan(*lstm, *each).hash for each in given}) == len(given)
    assert len({plan(*small["tfidf_lr"], *each).hash for each in given}) == 1
    assert plan(*small["tfidf_lr"], "callbacks=ema").ignored == ["callbacks"]


def test_a_torchmetrics_metric_reaches_mlflow(lstm):
    result = train(*lstm, module_of("Logging"))
    expected = history(result, "epoch/dev_accuracy")
    assert history(result, "dev/right") == pytest.approx({6 * n: expected[n] for n in expected})


def test_a_users_callback_freezes_thaws_and_sees_the_gradients(lstm):
    thaw = ["callbacks.thaw._target_=own_parts.Thaw", "callbacks.thaw.epoch=1"]
    result = train(*lstm, *thaw, "trainer.log_every_n_steps=3")
    assert [norm > 0 for norm in history(result, "encoder_gradient").values()] == [0, 0, 1, 1]
    assert duibi.predict(result, ["很好吃"])[0].label  # predicting runs none of its code
    with pytest.raises(duibi.UserError, match="--trust"):
        duibi.reproduce(result)


def test_a_term_that_a_subclass_adds_to_the_loss_is_trained_on(lstm, small):
    result = train(*small["bert"], module_of("Penalised"), "runtime.precision=bf16", "lr=0.05")
    assert (weights(result)["head.bias"] > 0.05).all()


@pytest.mark.parametrize(
    ("given", "is_replayed"),
    [
        (["callbacks=[early_stopping,ema,lr_monitor]"], True),
        ([module_of("Halving")], True),
        (["callbacks.thaw._target_=own_parts.Thaw", "callbacks.thaw.epoch=1"], False),
    ],
)
def test_steps_are_replayed_unless_a_callback_could_go_unheard(
    lstm, monkeypatch, given, is_replayed
):
    emulate_graphs(monkeypatch)
    result = train(*lstm, *given)
    assert was_replayed(result) == is_replayed
    if given[0].startswith("callbacks=["):
        assert has_the_eager_weights(result, monkeypatch)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("trainer.max_epochs=3", "trainer.max_epochs is set by epochs"),
        ("trainer.benchmark=true", "no setting trainer.benchmark"),
        ("trainer.logger._target_=torch.nn.ReLU", "is not a logger"),
        ("trainer.check_val_every_n_epoch=3", "would never score dev"),
        (f"callbacks.a._target_={STOCK}.ModelPruning", "would not load"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=val_acc", "mode=max or min"),
        ("callbacks.early_stopping.patience=1", "needs a class"),
        (f"callbacks.a._target_={STOCK}.StochasticWeightAveraging", "after dev is scored"),
        (f"callbacks.a._target_={STOCK}.EarlyStopping", "cannot be made.*monitor"),
        ("callbacks.a._target_=lightning.pytorch.callbacks.Timer", "runs on pytorch_lightning"),
    ],
)
def test_what_cannot_work_is_refused_before_training(lstm, given, message):
    with pytest.raises(duibi.UserError, match=message):
        duibi.train(*lstm, *given.split())


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Manual", "turns automatic_optimization off"),
        ("OwnStep", "steps the optimizer by itself"),
        ("Lbfgs", "LBFGS evaluates the loss again"),
        ("Timed", "Timer cannot be used"),
    ],
)
def test_a_module_that_cannot_work_fails_with_the_reason(lstm, name, reason):
    assert reason in duibi.train(*lstm, module_of(name)).error


def test_the_loss_that_a_subclass_returns_is_the_one_trained_on(lstm, small):
    still = train(*lstm, module_of("Scaled"), "model.module.weight_decay=0")
    torch.testing.assert_close(weights(still), duibi.lightning(*lstm)[0].network.state_dict())
    bert = [*small["bert"], "runtime.precision=bf16"]
    assert train(*bert, module_of("Unchanged")).weights_sha256 == train(*bert).weights_sha256


def test_a_users_test_step_sees_the_stored_model(lstm):
    result = train(*lstm, module_of("Tested"))
    [right] = history(result, "own/right").values()
    assert right == pytest.approx(result.metrics["test/accuracy"])
    assert list(history(result, "test/accuracy")) == [0]


def test_a_subclass_of_early_stopping_maximises_a_score_too(lstm):
    given = ["+callbacks.a._target_=own_parts.Stopping", "+callbacks.a.monitor=dev/accuracy"]
    with project_on_path():
        [stopping] = trainer_options(plan(*lstm, *given).settings, Path())["callbacks"]
    assert stopping.mode == "max"


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
def test_a_plain_trainer_gives_a_runs_weights(project, small, model):
    given = [*small[model], "epochs=1", "runtime.threads=1", "runtime.devices=cpu"]
    module, data = duibi.lightning(*given)
    trainer = pl.Trainer(accelerator="cpu")
    trainer.fit(module, data)
    result = train(*given)
    torch.testing.assert_close(module.network.state_dict(), weights(result), rtol=0, atol=0)
    [scores] = trainer.test(module, data)
    assert scores["test/accuracy"] == pytest.approx(result.metrics["test/accuracy"])


def test_a_plain_trainer_sets_the_epochs_but_not_the_precision(lstm):
    module, data = duibi.lightning(*lstm)
    (trainer := pl.Trainer(accelerator="cpu", max_epochs=3)).fit(module, data)
    assert (trainer.global_step, data.steps) == (18, 18)
    (trainer := pl.Trainer(accelerator="cpu", max_steps=20)).fit(*duibi.lightning(*lstm))
    assert trainer.global_step == 20
    with pytest.raises(duibi.UserError, match=r"runtime\.precision"):
        pl.Trainer(accelerator="cpu", precision="bf16-mixed").fit(*duibi.lightning(*lstm))
