"""Graph replay and its check of itself: on a GPU where there is one, and always emulated."""

import random

import numpy as np
import pytest
import torch
from graphs import emulate_graphs, has_the_eager_weights, was_replayed
from hypothesis import given, strategies as st

import duibi
from duibi.encoders import Lstm
from duibi.layers import Batch
from duibi.training import replay
from duibi.training.hardware import Hardware
from duibi.training.modules import GradientModule
from duibi.training.snapshot import Snapshot, checksums

GPU = Hardware(torch.device("cuda"), "bf16", 1)


@pytest.fixture(
    params=["cpu", pytest.param("auto", marks=pytest.mark.gpu)], ids=["emulated", "gpu"]
)
def train(request, project, small, monkeypatch):
    if request.param == "cpu":
        emulate_graphs(monkeypatch)
    given = ["epochs=3", "batch_size=16", f"runtime.devices={request.param}"]
    return lambda name, *more: duibi.train(*small[name], *given, *more)


def after_pooling(monkeypatch, change):
    pool = Lstm._pool
    monkeypatch.setattr(Lstm, "_pool", lambda *given: change(pool(*given)))


def is_capturing():
    return torch._C._len_torch_dispatch_stack() or (
        torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    )


@pytest.mark.parametrize("choices", ["lstm", "bert accumulate=2", "bert runtime.precision=fp16"])
def test_replay_gives_the_eager_weights(train, monkeypatch, choices):
    result = train(*choices.split())
    assert was_replayed(result)
    assert has_the_eager_weights(result, monkeypatch)


def test_a_run_on_the_cpu_records_that_it_was_not_replayed(project, small):
    assert was_replayed(duibi.train(*small["lstm"], "runtime.devices=cpu")) is False


@pytest.mark.parametrize("fault", ["a number drawn on the host", "a frozen learning rate"])
def test_a_replay_that_differs_is_undone_and_reported(train, monkeypatch, caplog, fault):
    if fault == "a frozen learning rate":
        update = GradientModule._update

        def frozen(module, lr):
            return update(module, torch.full_like(lr, 0.5) if is_capturing() else lr)

        monkeypatch.setattr(GradientModule, "_update", frozen)
    else:
        after_pooling(monkeypatch, lambda pooled: pooled * random.random())
    result = train("lstm")
    assert not was_replayed(result)
    assert caplog.text.count("its replay gave other numbers") == 1
    assert has_the_eager_weights(result, monkeypatch)


def test_after_a_failed_capture_the_update_is_still_replayed(train, monkeypatch, caplog):
    """The step reads the device only once both graphs are in use, when a new shape comes."""
    shapes = []

    def reading(pooled):
        if is_capturing():
            shapes.append(pooled.shape)
        return pooled + 0 * pooled.sum().item() if len(shapes) > 1 else pooled

    after_pooling(monkeypatch, reading)
    result = train("lstm")
    assert not was_replayed(result)
    assert caplog.text.count("cannot be replayed") == 1
    assert has_the_eager_weights(result, monkeypatch)


def test_a_step_that_has_no_room_beside_the_graphs_starts_again(train, monkeypatch, caplog):
    backward, failures = GradientModule._backward, [torch.OutOfMemoryError("out of memory")]

    def cramped(module, work):
        loss = backward(module, work)
        if failures and module.replays[0].graphs and not (work[1] or is_capturing()):
            raise failures.pop()  # when it has already added to the gradient
        return loss

    monkeypatch.setattr(GradientModule, "_backward", cramped)
    result = train("lstm", "accumulate=2")
    assert "no memory for its graphs" in caplog.text
    assert has_the_eager_weights(result, monkeypatch)


def test_the_emulation_notices_an_autograd_node_that_survives(project, small, monkeypatch):
    emulate_graphs(monkeypatch)
    kept = []
    after_pooling(monkeypatch, lambda pooled: kept.append(pooled) or pooled)
    assert "node survived" in duibi.train(*small["lstm"], "runtime.devices=cpu").error


def test_shapes_beyond_the_cap_run_eagerly(monkeypatch):
    replays = emulate_graphs(monkeypatch)
    monkeypatch.setattr(replay, "_MOST_GRAPHS", 3)
    total = torch.zeros(())
    cpu = Hardware(torch.device("cpu"), "fp32", 1)
    add = replay.Replay(lambda x: total.add_(x.sum()).clone(), lambda: [total], cpu)
    sizes = [1, 1, *range(1, 6), *range(1, 6)]
    assert [int(add(torch.ones(size))) for size in sizes] == np.cumsum(sizes).tolist()
    assert (len(add.graphs), len(replays)) == (3, 6)


@given(st.sampled_from([8, 32]), st.integers(16, 512), st.floats(2, 5), st.integers(0, 9))
def test_most_of_a_gpus_batches_have_one_width_and_none_is_needlessly_wide(
    rows, max_len, log_length, seed
):
    draw = np.random.default_rng(seed)
    lengths = draw.lognormal(log_length, 0.8, 2000).astype(int).clip(1, max_len)
    rounding, drawn = GPU.rounding(rows, lengths), draw.choice(lengths, (60, rows))
    widths = np.array([Batch.pack([np.ones(n, int) for n in row], rounding).width for row in drawn])
    assert np.mean(widths == rounding.width) > 0.3
    assert rounding.width <= 2 * max(np.quantile(drawn.max(axis=1), 0.8), 36)


def test_long_reviews_need_a_graph_for_each_token_count_and_no_more():
    draw = np.random.default_rng(0)
    lengths = draw.lognormal(4.45, 0.85, 5000).astype(int).clip(4, 512)
    rounding = GPU.rounding(32, lengths)
    drawn = draw.choice(lengths, (500, 32))
    batches = [Batch.pack([np.ones(n, int) for n in row], rounding) for row in drawn]
    shapes = {(len(batch.ids), batch.width, batch.reach) for batch in batches}
    assert len(shapes) == len({len(batch.ids) for batch in batches}) < 30


def test_a_snapshot_puts_back_every_kind_of_tensor_and_the_generators():
    kinds = torch.bfloat16, torch.float32, torch.float64, torch.int64, torch.bool
    tensors = [torch.tensor(torch.nan), *(torch.ones(3, 5, dtype=kind).T for kind in kinds)]
    sums, snapshot = checksums(tensors), Snapshot(tensors, torch.device("cpu"))
    drawn = random.random(), np.random.random(), torch.rand(())
    for tensor in tensors:
        tensor.zero_()
    assert all(now != then for now, then in zip(checksums(tensors), sums, strict=True))
    snapshot.restore()
    assert checksums(tensors) == sums
    assert (random.random(), np.random.random(), torch.rand(())) == drawn
