import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from annotated import tagged, write_lines
from graphs import emulate_graphs, was_replayed
from samples import FILLER, history, parts, plan, reviews, write_bert, write_csv

import duibi
from duibi.data import Example
from duibi.errors import UserError
from duibi.layers import Rounding
from duibi.losses import NO_TARGET
from duibi.text import Segmenter
from duibi.training.corpus import Corpus
from duibi.training.recipe import Recipe, build

WORDS = [
    "今天",
    "中午",
    "外卖",
    "米饭",
    "饺子",
    "师傅",
    "楼下",
    "包装",
    "朋友",
    "一起",
    "的",
    "非常满意",
]
RAW = ["task=pretrain", "data.train=corpus.txt"]


def documents(count, seed=0):
    draw = random.Random(seed)
    return [
        "\n".join("".join(draw.choices(WORDS, k=draw.randint(2, 9))) for _ in range(4))
        for _ in range(count)
    ]


@pytest.fixture
def corpus(project):
    (project / "corpus.txt").write_text("\n\n".join(documents(40)), "utf-8")
    (project / "phrases.txt").write_text("今天中午\t时间\n师傅楼下 3 n\n", "utf-8")


def prepared(pretrained, texts, *overrides):
    """An untrained model, and its training rows."""
    given = [*RAW, "model=bert", f"model.pretrained={pretrained}", *overrides]
    blueprint, machine = parts(*given, "runtime.precision=fp32", "runtime.devices=cpu")
    whole = Corpus.of({"train": list(map(Example, texts))}, blueprint)
    model = build(blueprint, whole, Recipe(None, "", max_len=64), machine)
    return model, model.task.rows(whole.pieces["train"], whole.features["train"], 64)


def drawn(model, rows, epoch=0, indices=None):
    """The ids as they were, as the model sees them, whether each is to be predicted; the batch."""
    indices = np.arange(len(rows)) if indices is None else indices
    batch, wanted = model.task.batch(model.task.drawn(rows, 0, epoch), indices, Rounding())
    places, real = batch.places[wanted != NO_TARGET], int(batch.tokens.lengths.sum())
    seen, is_chosen = batch.tokens.ids[:real], torch.zeros(real, dtype=torch.bool)
    is_chosen[places] = True
    return seen.index_put((places,), wanted[wanted != NO_TARGET]), seen, is_chosen, batch


@pytest.mark.parametrize("mask", ["tokens", "words", "ngrams", "phrases"])
def test_over_a_million_tokens_the_shares_hold_and_units_are_whole(corpus, tiny_bert, mask):
    texts = [text[:30].replace("\n", "") + "龘" for text in documents(2000)]  # the last is unknown
    listed = ["task.phrases=phrases.txt"] * (mask == "phrases")
    model, rows = prepared(tiny_bert, texts, f"task.mask={mask}", *listed)
    epochs = [drawn(model, rows, epoch)[:3] for epoch in range(19)]
    ids, seen, is_chosen = map(torch.cat, zip(*epochs, strict=True))
    is_special, size = ids < 5, model.featurizer.size
    assert (~is_special).sum() > 1_000_000
    assert not is_chosen[is_special].any()
    assert torch.equal(seen[~is_chosen], ids[~is_chosen])
    assert is_chosen[~is_special].float().mean() == pytest.approx(0.15, abs=0.005)
    masked, kept = (each[is_chosen].float().mean() for each in (seen == 4, seen == ids))
    assert [masked, kept, 1 - masked - kept] == pytest.approx([0.8, 0.1, 0.1], abs=0.005)
    assert set(seen[is_chosen & (seen != ids)].tolist()) == set(range(4, size))

    whole = epochs[0][2][epochs[0][0] >= 5].tolist()
    units = [word for text in texts for word in Segmenter().pieces(text)]
    bounds = np.cumsum([0, *(len(unit.strip("龘")) for unit in units)])
    if mask == "phrases":
        plain = " ".join(text[:-1] for text in texts)
        starts = [i for i in range(len(plain)) if plain.startswith(("今天中午", "师傅楼下"), i)]
        spans = [(i - plain.count(" ", 0, i), 4) for i in starts]
    else:
        spans = zip(bounds, np.diff(bounds), strict=False)
    is_torn = [len(set(whole[start : start + size])) > 1 for start, size in spans]
    assert len(is_torn) > 100
    assert any(is_torn) == (mask == "tokens")


@pytest.mark.parametrize("static", [False, True])
def test_a_mask_changes_with_the_epoch_unless_static_and_never_with_the_batch(
    corpus, tiny_bert, static
):
    model, rows = prepared(tiny_bert, documents(20), f"task.static={static}", "task.pairs=next")
    first, second = (drawn(model, rows, epoch)[1] for epoch in range(2))
    assert torch.equal(first, second) == static
    alone = drawn(model, rows, indices=np.array([len(rows) - 1]))[1]
    assert torch.equal(alone, first[-len(alone) :])


@pytest.mark.parametrize("pairs", ["next", "order"])
def test_half_of_the_pairs_are_true_and_the_others_are_not(corpus, tiny_bert, pairs):
    draw = random.Random(0)
    texts = ["\n".join("".join(draw.choices(FILLER, k=25)) for _ in range(6)) for _ in range(500)]
    model, rows = prepared(tiny_bert, texts, f"task.pairs={pairs}")
    ids, _, _, batch = drawn(model, rows)
    assert batch.is_false.float().mean() == pytest.approx(0.5, abs=0.04)
    assert batch.tokens.lengths.max() <= 64
    spell = model.featurizer.alphabet().spell
    each = ids.split(batch.tokens.lengths.tolist()), batch.tokens.seconds, batch.is_false
    for row, second, is_false, owner in zip(*each, rows.cut.owners, strict=True):
        a, b = spell(row[1 : second - 1].tolist(), ""), spell(row[second:-1].tolist(), "")
        own = texts[owner].replace("\n", "")
        if pairs == "order":
            assert (b + a if is_false else a + b) in own
        else:
            assert (a in own, a + b in own, b in own) == (True, not is_false, not is_false)


def test_the_joint_loss_and_its_gradients_are_the_stock_models(corpus, tmp_path):
    folder = write_bert(tmp_path / "b", transformers.BertForPreTraining, initializer_range=0.15)
    stock = transformers.BertForPreTraining.from_pretrained(folder)
    model, rows = prepared(folder, documents(6), "task.pairs=next")
    batch, wanted = model.task.batch(rows, np.arange(5), Rounding(8, 16, 8))
    tokens, network = batch.tokens, model.network.eval()
    loss = network.head.cost(network(batch), wanted, batch)

    grid = tokens.grid()
    labels = torch.full_like(tokens.ids, NO_TARGET).index_put((batch.places,), wanted)
    ids, types, labels = (grid.pad(each)[:5] for each in (tokens.ids, tokens.segments, labels))
    labels = labels.masked_fill(~grid.mask[:5], NO_TARGET)
    expected = stock(
        ids, grid.mask[:5], types, labels=labels, next_sentence_label=batch.is_false[:5]
    )
    torch.testing.assert_close(loss, expected.loss)
    (loss + expected.loss).backward()
    pairs = [
        (network.encoder.model, stock.bert),
        (network.head.pairs, stock.cls.seq_relationship),
        (network.head.words.dense, stock.cls.predictions.transform.dense),
        (network.head.words.norm, stock.cls.predictions.transform.LayerNorm),
    ]
    for ours, theirs in pairs:
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            torch.testing.assert_close(a.grad.to_dense(), b.grad)
    torch.testing.assert_close(network.head.words.bias.grad, stock.cls.predictions.bias.grad)
    assert isinstance(rows.features.store.tokens.base, np.memmap)


@pytest.mark.parametrize(
    ("family", "more"),
    [
        ("bert", "task.pairs=next"),
        ("albert", "task.pairs=order"),
        ("electra", "task.generator=0.5"),
        ("nezha", "task.mask=words"),
    ],
)
def test_from_scratch_it_replays_and_leaves_an_encoder(corpus, monkeypatch, family, more):
    emulate_graphs(monkeypatch)
    own = ["model=bert_small", f"model.encoder.architecture.model_type={family}", "batch_size=8"]
    result = duibi.train(*RAW, *own, more, "epochs=3", "lr=3e-3", "runtime.devices=cpu")
    losses = history(result, "epoch/train_loss")
    assert losses[3] < losses[1]
    assert was_replayed(result)

    folder, text = next(Path().glob("mlruns/*/*/artifacts/encoder")), "今天中午 IBM 的米饭"
    ours = duibi.vectors(result, [text], "runtime.precision=fp32")[0]
    given = ["data.train=reviews.csv", "model=bert_frozen", "runtime.precision=fp32"]
    frozen = duibi.train(*given, f"model.pretrained={result.hash[:8]}")
    np.testing.assert_allclose(duibi.vectors(frozen, [text], given[-1])[0], ours, atol=1e-5)
    if family != "nezha":
        loading = transformers.AutoModelForPreTraining.from_pretrained
        stock, report = loading(folder, output_loading_info=True)
        assert not report["missing_keys"]
        inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
        np.testing.assert_allclose(
            stock.base_model(**inputs)[0][0].mean(0).detach(), ours, atol=1e-5
        )


def test_reproduce_follows_the_chain_without_a_store(corpus, project, small, cli, monkeypatch):
    listed = ["task.mask=phrases", "task.phrases=phrases.txt"]
    first = cli("train", "--json", *small["bert"], *RAW, *listed).json
    tuned = cli("train", "--json", *small["bert"], f"model.pretrained={first['hash']}").json
    assert tuned["weights_sha256"] != duibi.train(*small["bert"]).weights_sha256
    assert "answers nothing" in cli("predict", first["hash"], "--text", "好", code=2).err
    assert (
        "not a run of"
        in cli("train", *small["bert"], f"model.pretrained={tuned['hash']}", code=2).err
    )
    assert duibi.reproduce(tuned["hash"], f"model.pretrained={first['hash']}").match

    (project / "run.json").write_text(cli("show", tuned["hash"], "--json").out, "utf-8")
    shutil.rmtree("mlruns")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///none.db")
    ran = cli("reproduce", "run.json", "--json")
    assert ran.json["match"]
    assert "The pre-training matches" in ran.err


def test_a_study_pre_trains_on_ids_and_then_fine_tunes(project, cli):
    rows = [replace(e, text=" ".join(str(ord(c)) for c in e.text)) for e in reviews(120)]
    write_csv(project / "ids.csv", rows)
    study = {
        "seeds": [0],
        "settings": {"data.train": "ids.csv", "epochs": 1},
        "pretrain": {"own": {"model": "bert_small", "epochs": 2}},
        "models": {"bert_small": None},
        "variants": {"pre-trained": {"model.pretrained": "own"}},
    }
    (project / "study.yaml").write_text(json.dumps(study), "utf-8")
    *planned, _ = cli("sweep", "study.yaml", "--dry-run", "--json").lines
    assert [bool(run["hash"]) for run in planned] == [True, True, False]
    *runs, comparison = cli("sweep", "study.yaml", "--json").lines
    assert [run["hash"] for run in runs[:2]] == [run["hash"] for run in planned[:2]]
    assert duibi.show(runs[2]["hash"]).pretrained.run.hash == runs[0]["hash"]
    assert duibi.show(runs[2]["hash"]).training.unknown_share == 0
    assert {group["model"] for group in comparison["models"]} == {"bert_small", "pre-trained"}
    assert all(run.done for run in duibi.forecast("study.yaml").runs)


@pytest.mark.parametrize("kind", ["csv", "no header", "lines", "tagged", "repeats"])
def test_a_datasets_dev_and_test_texts_are_never_read(project, kind):
    rows, given, task = sorted(reviews(400), key=lambda e: e.label), ["data.train=rows.txt"], []
    if kind == "lines":
        Path("rows.txt").write_text("".join(f"{e.label} {e.text}\n" for e in rows), "utf-8")
    elif kind == "tagged":
        write_lines(Path("rows.txt"), tagged(200))
        given, task = [*given, "data.read_as=tag"], ["task=tag"]
    else:
        write_csv(Path("rows.txt"), rows, *[None] * (kind == "no header"))
    if kind == "repeats":
        given.append(f"data.test={write_csv(Path('test.csv'), rows[::9])}")
    labelled = plan(*given, *task, "model=lstm").dataset.splits
    raw = plan(*given, "task=pretrain", "model=bert_small").dataset.splits
    train, dev, test = ({e.text for e in labelled[split]} for split in labelled)
    assert {e.text for own in raw.values() for e in own} == train - dev - test


def test_a_corpus_is_the_same_however_it_was_saved(corpus, project):
    def digest(file):
        return plan("task=pretrain", "model=bert_small", f"data.train={file}").hash

    text = Path("corpus.txt").read_text("utf-8")
    Path("windows.txt").write_bytes(("\n" + text + "\n\n\n").replace("\n", "\r\n").encode("gbk"))
    pd.DataFrame({"id": range(40), "text": documents(40)}).to_csv("table.csv", index=False)
    write_lines(Path("rows.jsonl"), [{"text": each} for each in documents(40)])
    assert len(set(map(digest, ["corpus.txt", "windows.txt", "table.csv", "rows.jsonl"]))) == 1

    job = plan(*RAW, "model=bert_small")
    assert job.hash == digest("table.csv")
    Path("corpus.txt").write_text(text.replace("米饭", "面条"), "utf-8")
    with pytest.raises(UserError, match="has changed"):
        list(job.dataset.splits["train"])


def test_test_texts_in_a_raw_corpus_are_pointed_out(project, cli):
    Path("corpus.txt").write_text("\n".join(e.text for e in reviews(120)), "utf-8")
    first = duibi.train(*RAW, "model=bert_small", "epochs=1")
    given = ["data.train=reviews.csv", "model=bert", "epochs=0", f"model.pretrained={first.hash}"]
    assert "of the 12 test texts" in cli("train", *given).err


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        ("今天中午\n米饭\n饺子\n包装\n", "task.pairs=next", "two training documents of several"),
        ("今天。中午。\n", "seed=0", "1 different document"),
        ("\n", "seed=0", "is empty"),
        ("今天\n米饭\n饺子\n包装\n", "task.mask=phrases", "task.phrases=FILE"),
        ("今天\n米饭\n饺子\n包装\n", "model=lstm", "needs a model with a mask token"),
        ("今天\n米饭\n饺子\n包装\n", "metric=pair_accuracy", "no metric"),
    ],
)
def test_what_cannot_be_pre_trained_is_refused(project, cli, text, more, message):
    Path("corpus.txt").write_text(text, "utf-8")
    assert message in cli("train", *RAW, "model=bert_small", more, code=2).err


def test_a_table_that_may_be_another_tasks_is_not_taken_for_raw_text(project, cli):
    rows = [{"s1": e.text, "s2": e.text[::-1], "相似": n / 7} for n, e in enumerate(reviews(60))]
    data = [f"data.train={write_lines(project / 'r.jsonl', rows)}", "model=bert_small", "epochs=1"]
    assert "data.read_as=regress" in cli("train", "task=pretrain", *data, code=2).err
    for kind, is_leaked in (("regress", False), ("raw", True)):
        first = duibi.train("task=pretrain", *data, f"data.read_as={kind}")
        second = cli("train", "task=regress", *data, f"model.pretrained={first.hash}")
        assert ("which may flatter its scores" in second.err) == is_leaked
