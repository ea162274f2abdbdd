"""Each device's path, forced on whatever machine this is."""

import gc
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from graphs import emulate_graphs
from plain import plain_losses
from samples import history, reviews, untrained, write_bert

import duibi
from duibi.encoders import Bert, Lstm, Sparse
from duibi.layers import Rounding
from duibi.runs import launch
from duibi.runs.execution.progress import Progress
from duibi.training import hardware
from duibi.training.weights import look_up_by_product

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
NO_DROPOUT = "model.encoder.dropout=0"


@pytest.mark.parametrize(
    ("capability", "encoder", "expected"),
    [
        ((9, 0), Bert, ("cuda:0", "bf16")),
        ((7, 5), Bert, ("cuda:0", "fp16")),
        ((6, 0), Bert, ("cuda:0", "fp32")),
        ((9, 0), Lstm, ("cuda:0", "fp32")),
        ((9, 0), Sparse, ("cpu", "fp64")),
    ],
)
def test_a_gpu_and_its_precision_are_picked(monkeypatch, capability, encoder, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    chosen = hardware.choose_hardware(encoder)
    assert (str(chosen.device), chosen.precision) == expected


@pytest.mark.parametrize(
    ("abilities", "precision"), [({"avx512_bf16": True}, "bf16"), ({}, "fp32")]
)
def test_a_cpu_gets_bf16_only_if_it_has_it(monkeypatch, abilities, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: abilities)
    assert hardware.choose_hardware(Bert, "cpu").precision == precision


@pytest.mark.parametrize("pair", [None, "很好吃"])
@pytest.mark.parametrize("name", ["lstm", "bert"])
def test_a_gpu_step_never_reads_a_tensor_on_the_host(project, small, name, pair):
    """Tensors on the meta device have no values, so what a CUDA graph forbids raises here too."""
    model, corpus = untrained(small[name], [replace(e, text_pair=pair) for e in reviews(20)])
    meta = hardware.Hardware(torch.device("meta"), "fp32", 1)
    batch = meta.place(corpus.features["train"].batch(np.arange(20), Rounding(32, 128, 32)))
    encoder = model.network.encoder.to("meta").train()
    encoder.pool(batch).sum().backward()
    assert encoder.capturable
    assert sum(weight.grad is None for weight in encoder.parameters()) == (name == "bert")


def test_an_lstms_weights_keep_their_memory_while_it_trains(project, small, monkeypatch):
    """On a GPU flatten_parameters moves them, from under the captured graphs."""
    events = []
    monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", lambda _: events.append("moved"))

    class Noting(Progress):
        def advance(self, run, step, steps):
            events.append(step)

    launch.train(small["lstm"], multirun=False, progress=Noting())
    assert events[events.index(1) : events.index(12)] == list(range(1, 12))


@needs_gpu
@pytest.mark.parametrize("name", ["lstm", "bert"])
def test_replay_gives_the_eager_weights(project, small, monkeypatch, caplog, name):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    result = duibi.train(*small[name], "epochs=6")
    assert replays
    assert "cannot be replayed" not in caplog.text
    monkeypatch.setattr("duibi.training.replay.Replay._capture", lambda *_: None)
    assert duibi.reproduce(result.hash).match


@needs_gpu
@pytest.mark.parametrize("name", ["lstm", "bert"])
def test_a_gpus_memory_does_not_grow_from_run_to_run(project, small, name):
    held = []
    for seed in range(4):
        duibi.train(*small[name], f"{seed=}")
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[3] <= held[1]


@pytest.mark.parametrize(
    "choices",
    ["lstm", "bert runtime.precision=bf16 accumulate=2", "bert runtime.precision=fp16"],
)
def test_emulated_replay_gives_the_eager_weights(project, small, monkeypatch, caplog, choices):
    name, *more = choices.split()
    replays = emulate_graphs(monkeypatch)
    result = duibi.train(*small[name], "epochs=3", "batch_size=16", "runtime.devices=cpu", *more)
    assert result.status == "trained", result.error
    assert len(replays) >= 12
    assert "cannot be replayed" not in caplog.text
    monkeypatch.setattr("duibi.training.replay.Replay._capture", lambda *_: None)
    assert duibi.reproduce(result.hash).match


@pytest.mark.parametrize(
    ("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.04), ("fp16", 0.01)]
)
def test_the_losses_are_those_of_a_plain_loop_over_the_stock_model(project, precision, tolerance):
    folder = write_bert(
        project / "bert",
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
    )
    overrides = ["data.train=reviews.csv", "model=bert", f"model.pretrained={folder}", "lr=4e-3"]
    overrides += ["epochs=6", "batch_size=5", "accumulate=2", "max_len=64"]
    result = duibi.train(*overrides, f"runtime.precision={precision}")
    expected = plain_losses(overrides)
    assert expected[-1] < expected[0] / 2
    assert list(history(result, "train/loss").values()) == pytest.approx(expected, abs=tolerance)


def test_fp16_goes_on_learning_after_an_overflow(project, small, monkeypatch):
    monkeypatch.setattr(torch, "GradScaler", partial(torch.GradScaler, init_scale=2.0**26))
    result = duibi.train(*small["bert"], "runtime.precision=fp16", "epochs=8", "batch_size=8")
    assert result.metrics["dev/accuracy"] > 0.9


@pytest.mark.skipif(not shutil.which("g++"), reason="compiling needs g++")
def test_a_compiled_run_is_recorded_and_reproduced(project, small):
    plain = duibi.train(*small["bert"], NO_DROPOUT, "runtime.precision=fp32")
    fast = duibi.train(*small["bert"], NO_DROPOUT, "runtime.precision=fp32", "runtime.compile=true")
    assert (fast.hash, fast.status) == (plain.hash, "trained"), fast.error
    assert duibi.show(fast).environment.compile
    assert fast.weights_sha256 != plain.weights_sha256
    assert history(fast, "train/loss") == pytest.approx(history(plain, "train/loss"), abs=1e-4)
    assert duibi.reproduce(fast.hash).match
    assert not duibi.show(
        duibi.train(*small["tfidf_lr"], "runtime.compile=true")
    ).environment.compile


def test_apples_gpu_is_picked_with_fp32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    chosen = hardware.choose_hardware(Bert)
    assert (chosen.device.type, chosen.precision, chosen.has_graphs) == ("mps", "fp32", False)
    assert hardware.choose_hardware(Sparse).device.type == "cpu"
    assert hardware.choose_hardware(Bert, processes=2).device.type == "cpu"


def test_an_embedding_as_a_product_has_the_same_values_and_gradients():
    embedding, ids = torch.nn.Embedding(50, 4), torch.tensor([[3, 7, 3, 49, 0, 3]])
    plain = embedding(ids)
    look_up_by_product(embedding)
    product = embedding(ids)
    assert torch.equal(product, plain)
    assert product.grad_fn.name() != plain.grad_fn.name()
    gradients = (torch.autograd.grad(x.square().sum(), embedding.weight) for x in (plain, product))
    torch.testing.assert_close(*gradients)
