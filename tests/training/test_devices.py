"""Each device's path, forced on whatever machine this is."""

import gc
import shutil
from contextlib import nullcontext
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
from duibi.errors import UserError
from duibi.launch.progress import Progress
from duibi.layers import Rounding
from duibi.layers.attention import has_flash
from duibi.training import hardware
from duibi.training.memory import PeakMemory
from duibi.training.repeatable import deterministic
from duibi.training.weights import look_up_by_product
from duibi.workflows.train import launch_runs

NO_DROPOUT = "model.encoder.dropout=0"


@pytest.fixture
def plug_in(monkeypatch):
    def plug(capability, architectures):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", architectures.split)

    return plug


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
def test_a_gpu_and_its_precision_are_picked(plug_in, capability, encoder, expected):
    plug_in(capability, "sm_60 sm_70 sm_90")
    chosen = hardware.choose_hardware(encoder)
    assert (str(chosen.device), chosen.precision) == expected


@pytest.mark.parametrize(
    ("capability", "architectures", "advice"),
    [
        ((7, 0), "sm_75 sm_80 sm_120", "compute capability 7.0.*CUDA 12.6"),
        ((12, 0), "sm_70 sm_90a", "the newest CUDA"),
        ((8, 9), "sm_75 sm_86 sm_120", None),
        ((12, 0), "sm_90 compute_90", None),
        ((9, 4), "gfx90a gfx942", None),
    ],
)
def test_a_card_that_torch_has_no_kernels_for_is_named(plug_in, capability, architectures, advice):
    plug_in(capability, architectures)
    with pytest.raises(UserError, match=advice) if advice else nullcontext():
        assert hardware.choose_hardware(Bert).device.type == "cuda"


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

    launch_runs(small["lstm"], multirun=False, progress=Noting())
    assert events[events.index(1) : events.index(12)] == list(range(1, 12))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["lstm", "bert"])
def test_a_gpus_memory_does_not_grow_from_run_to_run(project, small, name):
    held = []
    for seed in range(4):
        duibi.train(*small[name], f"{seed=}")
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[3] <= held[1]


def test_a_gpus_peak_memory_counts_the_pool_of_its_graphs(monkeypatch):
    """Between replays a pool holds no tensor, so only what torch has reserved shows it."""
    megabytes = {"memory_allocated": 90, "max_memory_allocated": 300}
    megabytes |= {"memory_reserved": 100, "max_memory_reserved": 800}
    for name, size in megabytes.items():
        monkeypatch.setattr(torch.cuda, name, lambda _, size=size: size * 2**20)
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda _: None)
    with PeakMemory(torch.device("cuda:0")) as memory:
        pass
    assert memory.megabytes == 700


def fp32_switches():
    cudnn, mkldnn = torch.backends.cudnn, torch.backends.mkldnn
    operators = cudnn.rnn, cudnn.conv, torch.backends.cuda.matmul, mkldnn.rnn, mkldnn.matmul
    return [operator.fp32_precision for operator in operators]


@pytest.mark.parametrize(
    "users_own",
    [
        nullcontext,
        partial(torch.backends.flags, fp32_precision="tf32"),
        partial(torch.backends.mkldnn.flags, True, fp32_precision="bf16", allow_tf32=None),
    ],
)
def test_fp32_is_fp32_whatever_the_user_has_set_and_that_is_put_back(users_own):
    at_first = fp32_switches()
    with users_own():
        before = fp32_switches()
        with deterministic(torch.device("cpu")):
            assert set(fp32_switches()) == {"ieee"}
            assert not (torch.backends.cudnn.allow_tf32)
            assert not (torch.backends.cuda.matmul.allow_tf32)
        assert fp32_switches() == before
    assert fp32_switches()[2:] == at_first[2:]
    torch.backends.cudnn.allow_tf32 = True


@pytest.mark.gpu
def test_an_lstm_on_a_gpu_has_the_precision_of_fp32():
    torch.manual_seed(0)
    lstm, inputs = torch.nn.LSTM(512, 512).double(), torch.randn(8, 64, 512).double()
    exact = lstm(inputs)[0]
    with hardware.choose_hardware(Lstm).session():
        found = lstm.float().cuda()(inputs.float().cuda())[0]
    assert (found.cpu() - exact).abs().max() < 2e-5  # TF32 keeps 10 bits, and fp32 23


def test_no_product_on_a_gpu_goes_to_triton():
    triton = pytest.importorskip("torch.backends.python_native").triton
    with deterministic(torch.device("cuda:0")):
        assert not triton.enabled
    assert triton.enabled


def test_compiling_without_a_compiler_is_refused_at_once(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(UserError, match=r"needs a compiler.*Install g\+\+"):
        hardware.choose_hardware(Bert, "cpu", compile=True)
    assert not hardware.choose_hardware(Lstm, "cpu", compile=True).compile


@pytest.mark.parametrize(
    ("dtype", "capability", "expected"),
    [(torch.float16, (8, 6), True), (torch.float16, (7, 5), False), (torch.float32, (9, 0), False)],
)
def test_flash_attention_takes_fp16_from_ampere_on(monkeypatch, dtype, capability, expected):
    monkeypatch.setattr(torch.Tensor, "is_cuda", True, raising=False)
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert has_flash(torch.zeros(8, 3, 2, 64, dtype=dtype)) == expected


def test_balanced_sampling_sends_a_frozen_model_no_float64(project, tiny_bert, monkeypatch):
    emulate_graphs(monkeypatch)
    given = ["data.train=reviews.csv", "model=bert_frozen", f"model.pretrained={tiny_bert}"]
    result = duibi.train(*given, "sampling=balanced", "runtime.devices=cpu")
    assert result.status == "trained", result.error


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
@pytest.mark.slow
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
