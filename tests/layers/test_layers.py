from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

from duibi.layers import Batch, Dropout, Rounding, TokenRows, attention
from duibi.text import Ragged

rows = st.lists(st.lists(st.integers(1, 99), min_size=1, max_size=70), min_size=1, max_size=9)
roundings = st.sampled_from([Rounding(), Rounding(8, 16, 1), Rounding(12, 128, 32)])


def pack(rows, rounding):
    return Batch.pack([np.array(row) for row in rows], rounding)


@given(rows, roundings)
def test_the_padded_view_holds_the_rows_and_packs_back(rows, rounding):
    batch = pack(rows, rounding)
    grid, real = batch.grid(), sum(map(len, rows))
    padded, mirrored = grid.pad(batch.ids), grid.pad(batch.ids, reverse=True)
    for index, row in enumerate(rows):
        assert padded[index][grid.mask[index]].tolist() == row
        assert mirrored[index][grid.mask[index]].tolist() == row[::-1]
    assert torch.equal(batch.unpad(padded)[:real], batch.ids[:real])
    assert len(batch.ids) % rounding.tokens == batch.width % rounding.width == 0
    assert len(batch.lengths) == max(len(rows), rounding.rows)
    assert batch.reach >= batch.starts.diff().max()  # the flash kernel reads no further


def test_an_epoch_of_short_texts_has_few_shapes():
    draw = np.random.default_rng(0)
    lengths = draw.lognormal(3.0, 0.75, (300, 32)).astype(int).clip(3, 128)
    batches = [pack([[1] * n for n in row], Rounding(32, 128, 32)) for row in lengths]
    assert len({(len(batch.ids), batch.width, batch.reach) for batch in batches}) < 25


@given(rows, st.integers(2, 40))
def test_a_cut_keeps_the_head_and_the_closing_token(rows, max_len):
    cut = TokenRows(Ragged.of(rows), unknown=0, closing=1).cut(max_len).features.rows
    kept = [row.tolist() for row in np.split(cut.ids, cut.starts[1:-1])]
    assert kept == [row[:-1][: max_len - 1] + row[-1:] for row in rows]


@given(rows, roundings)
def test_every_attention_path_agrees(rows, rounding):
    batch, real = pack(rows, rounding), sum(map(len, rows))
    inputs = torch.randn(len(batch.ids), 3, 2, 8, generator=torch.Generator().manual_seed(0))
    paths = partial(attention.attend_padded, batch), attention.attention_for(batch, heads=2)
    expected, found = (attend(inputs.requires_grad_(), Dropout(0.0)) for attend in paths)
    assert expected.isfinite().all()
    assert found.isfinite().all()
    torch.testing.assert_close(found[:real], expected[:real])
    losses = (each[:real].square().sum() for each in (found, expected))
    torch.testing.assert_close(*(torch.autograd.grad(loss, inputs) for loss in losses))


@given(rows, st.integers(1, 200))
def test_batches_for_predicting_hold_each_row_once_and_keep_to_their_size(rows, tokens):
    features = TokenRows(Ragged.of(rows), unknown=0)
    batches = features.in_batches(tokens)
    assert sorted(np.concatenate(batches)) == list(range(len(rows)))
    assert all(len(b) == 1 or len(b) * features.lengths[b].max() <= tokens for b in batches)


def test_the_flash_call_fits_the_operators_signature():
    batch = pack([[1, 2, 3], [4]], Rounding(4, 128, 32))
    qkv = torch.empty(128, 3, 2, 8, dtype=torch.bfloat16, device="meta", requires_grad=True)
    on_device = batch._replace(starts=batch.starts.to("meta"))
    context = attention.attend_flash(on_device, qkv, Dropout(0.1))
    assert context.shape == (128, 2, 8)
    assert context.requires_grad


def test_dropout_drops_its_share_and_follows_torchs_seed():
    torch.manual_seed(0)
    first, second = (Dropout(0.1)(torch.ones(999, 1001)) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert first.mean() == pytest.approx(1, abs=0.003)
    assert not torch.equal(first, second)
    torch.manual_seed(0)
    assert torch.equal(Dropout(0.1)(torch.ones(999, 1001)), first)
    assert Dropout(0.1).eval()(first) is first
