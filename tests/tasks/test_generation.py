import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
import transformers
from annotated import model_overrides, questions, summaries, write_lines
from hypothesis import given, strategies as st
from samples import parts, plan, write_bert

import duibi
from duibi.data import Example
from duibi.layers import Batch, Rounding
from duibi.metrics import OUTPUTS
from duibi.tasks.search import Sampling, Search
from duibi.training.corpus import Corpus
from duibi.training.recipe import Recipe, build

DATA = ["task=generate", "data.train=rows.jsonl"]
EXAMPLES = [Example(row["text"], outputs=(row["target"],)) for row in summaries(12)]
STEPS = 7


@pytest.fixture(params=["lstm", "bert", "bart_small", "t5", "vae"])
def model(request, project, tiny_bert, tmp_path):
    """With weights large enough for its choices to depend on what it has read and written."""
    write_lines(project / "rows.jsonl", summaries(12))
    own = model_overrides(request.param, tiny_bert)
    if request.param == "t5":
        sizes = {"d_kv": 8, "d_ff": 32, "decoder_start_token_id": 0, "eos_token_id": 3}
        folder = write_bert(tmp_path / "t5", transformers.T5ForConditionalGeneration, **sizes)
        own = ["model=bart", f"model.pretrained={folder}"]
    blueprint, machine = parts(*DATA, *own, "runtime.precision=fp32", "runtime.devices=cpu")
    made = build(blueprint, Corpus.of({"train": EXAMPLES}, blueprint), Recipe(None, ""), machine)
    torch.manual_seed(0)
    for weight in made.network.eval().requires_grad_(False).parameters():
        weight += 0.2 * torch.randn_like(weight) * (request.param != "t5")
    return made


def sources(model, indices=range(12)):
    return model.rows(EXAMPLES).features.batch(np.array(indices), Rounding(0, 16, 8))


def logits(model, source, targets):
    """Of each row's tokens, without a cache."""
    target = Batch.pack(list(map(np.array, targets)), Rounding(0, 16, 8))
    found = model.network.head.decoder(model.network.encoder, source, target)
    return found[: sum(map(len, targets))].split(list(map(len, targets)))


def searched(model, search, source):
    head = model.network.head
    writing = head.decoder.begin(model.network.encoder, source, search.beams, STEPS)
    return [row[row >= 0].tolist() for row in search(writing, source, head.alphabet, STEPS)]


def plain_beam_search(model, index, beams):
    """One row, and no cache. With one beam it takes the likeliest token each time."""
    alphabet, alive, ended = model.network.head.alphabet, [(0.0, [])], []
    for length in range(1, STEPS + 1):
        each = logits(model, sources(model, [index] * len(alive)), [[*t, 0] for _, t in alive])
        grown = [
            (total + score, [*tokens, token])
            for (total, tokens), own in zip(alive, each, strict=True)
            for token, score in enumerate(own[-1].log_softmax(0).tolist())
            if token not in alphabet.special or (token == alphabet.end and tokens)
        ]
        grown.sort(reverse=True)
        ended += [
            (s / length, t) for s, t in grown[:beams] if t[-1] == alphabet.end or length == STEPS
        ]
        alive = [(s, t) for s, t in grown if t[-1] != alphabet.end][:beams]
        if len(ended) >= beams and max(ended)[0] >= alive[0][0] / length:
            break
    return [token for token in max(ended)[1] if token != alphabet.end]


def test_no_later_token_reaches_a_prediction(model):
    source = sources(model, [0, 1])
    first, other = logits(model, source, [[9, 10, 11, 12, 13], [14, 15]])
    changed, same = logits(model, source, [[9, 10, 20, 21, 22], [14, 15]])
    assert torch.equal(first[:3], changed[:3])
    assert torch.equal(other, same)
    assert not torch.allclose(first[3], changed[3])


def test_cached_decoding_in_a_batch_equals_a_plain_search(model):
    end, scores = model.network.head.alphabet.end, logits(model, sources(model), [[9] * 3] * 12)
    lift = torch.cat(scores).max(1).values - torch.cat(scores)[:, end]
    biases = {n: w for n, w in model.network.state_dict().items() if n.endswith("bias")}
    for name in biases.keys() & {"head.decoder.bias", "head.decoder.words.bias"}:
        biases[name][end] += lift.median()  # so that rows end at different steps
    for beams in (1, 3):
        expected = [plain_beam_search(model, index, beams) for index in range(12)]
        assert searched(model, Search(beams), sources(model)) == expected
    narrow = Search(sampling=Sampling(1.0, 1, 1.0, 0))
    assert searched(model, narrow, sources(model)) == searched(model, Search(), sources(model))
    for row in searched(model, Search(2, no_repeat=1), sources(model)):
        assert len(set(row)) == len(row)


def test_a_sample_follows_its_seed_and_not_its_batch(model):
    search = Search(sampling=Sampling(2.0, None, 0.99, 0))
    together = searched(model, search, sources(model))
    assert searched(model, search, sources(model, [5])) == together[5:6]
    other = replace(search, sampling=replace(search.sampling, seed=1))
    assert searched(model, other, sources(model)) != together


def test_sampling_draws_by_the_chances_that_are_left():
    scores = torch.tensor([0.05, 0.5, 0.15, 0.3]).log().expand(1000, -1)
    picked = Sampling(1.0, 3, 0.8, 0).pick(scores, torch.linspace(0, 0.9999, 1000).double())
    assert picked[:, 0].bincount(minlength=4).tolist() == [0, 625, 0, 375]


@pytest.mark.parametrize("model", ["bert"], indirect=True)
def test_unilm_is_the_stock_bert_under_its_mask(model):
    source, target, encoder = sources(model, [3]), [9, 10, 11, 12], model.network.encoder
    count = int(source.lengths[0])
    ids = torch.cat([source.ids[:count], torch.tensor([2, *target[:-1]])])[None]
    steps = torch.arange(ids.shape[1])
    visible = (steps < count) | (steps <= steps[:, None])
    mask = torch.where(visible, 0, -torch.inf)[None, None]
    states = encoder.model(ids, mask, (steps >= count).long()[None])[0][0, count:]
    expected = model.network.head.decoder.words(states, encoder.embeddings)
    torch.testing.assert_close(logits(model, source, [target])[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("model", ["lstm", "bert", "bart_small"])
def test_it_learns_to_write_chinese_with_english_in_it(project, tiny_bert, cli, model):
    targets = ["我爱new york的秋天", "IBM很好，真不错"]
    rows = [{"text": text * 2, "target": text} for text in targets] * 4
    write_lines(project / "rows.jsonl", rows)
    own = model_overrides(model, write_bert(project / "b", characters="我爱的秋天"))
    splits = ["data.dev=rows.jsonl", "data.test=rows.jsonl", "runtime.precision=fp32"]
    result = duibi.train(*DATA, *splits, *own, "epochs=12", "batch_size=2", "metric=bleu")
    assert result.metrics.get("test/bleu") == pytest.approx(1), result.error
    lines = cli("predict", result.hash, "rows.jsonl", "--json", "task.decoding=greedy").lines
    assert [line["output"] for line in lines[:2]] == targets
    assert duibi.predict(result, [" ", rows[0]["text"]], "task.max_output=2")[1].output == "我爱"


def test_a_passage_and_a_question_give_a_free_form_answer(project, small):
    write_lines(project / "rows.jsonl", questions(40))
    template = duibi.train(*DATA, "model=baseline", "task.template={text_pair}答：{lead}")
    assert duibi.predict(template, [("今天。中午。", "何时？")])[0].output == "何时？答：今天。"
    best = duibi.train(*DATA)
    assert duibi.predict(best, [("今天。中午。", "中午？")])[0].output == "中午。"
    for model in ("lstm", "bert"):
        result = duibi.train(*small[model], *DATA)
        assert duibi.predict(result, [("今天。中午。", "中午？")])[0].output


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("{a}\t{b}", []),
        ("to title\t{a}\t{b}", []),
        ("{n},{b},{a}", ["data.text=2", "data.target=1"]),
        ("摘要,标题|{a},{b}", []),
        ("摘要,正文|{b},{a}", []),
        ("id,question,answer|{n},{a},{b}", []),
        ("乙,甲|{b},{a}", ["data.text='甲'", "data.target='乙'"]),
    ],
)
def test_a_file_is_read_however_its_columns_are_named(project, text, settings):
    header, _, line = text.rpartition("|")
    rows = summaries(40)
    lines = [line.format(n=n, a=row["text"], b=row["target"]) for n, row in enumerate(rows)]
    Path("rows.csv").write_text("\n".join(filter(None, [header, *lines])), "utf-8")
    write_lines(project / "rows.jsonl", rows)
    own = plan("task=generate", "model=baseline", "data.train=rows.csv", *settings)
    assert own.hash == plan(*DATA, "model=baseline").hash


@pytest.mark.parametrize(
    ("row", "more", "message"),
    [
        ({"title": "甲", "summary": "乙"}, "seed=0", "Choose one with data.target"),
        ({"other": "甲"}, "seed=0", "data.target=NAME"),
        ({"title": "甲"}, "model=tfidf_lr", "This task predicts tokens"),
        ({"title": "甲"}, "task.template={first}", "has the field {first}"),
    ],
)
def test_what_cannot_be_generated_is_refused(project, cli, row, more, message):
    Path("rows.jsonl").write_text(
        "\n".join(json.dumps({"content": each["text"]} | row) for each in summaries(30)), "utf-8"
    )
    assert message in cli("train", *DATA, more, code=2).err


def test_rouge_counts_characters():
    scores = OUTPUTS.scores([("今天天气很好",)], [("今天天气",)])
    assert [scores[f"rouge_{n}"] for n in "12l"] == pytest.approx([0.8, 0.75, 0.8])
    scores = OUTPUTS.scores([("上海", "我爱New York！")], [("york我爱",)])
    assert [scores[f"rouge_{n}"] for n in "12l"] == pytest.approx([6 / 7, 0.4, 4 / 7])
    assert OUTPUTS.scores([("今天天气",)], [("今天天气",)]) == pytest.approx(
        dict.fromkeys(scores, 1)
    )


TEXTS = st.lists(st.sampled_from([*"今天气好，", " new", " york", "3.5"]), max_size=9).map("".join)


@given(st.lists(st.tuples(TEXTS, TEXTS.filter(bool), TEXTS.filter(bool)), min_size=1, max_size=6))
def test_bleu_is_sacrebleus(rows):
    written, *references = map(list, zip(*rows, strict=True))
    expected = sacrebleu.corpus_bleu(written, references, tokenize="zh").score / 100
    found = OUTPUTS.scores([row[1:] for row in rows], [row[:1] for row in rows])["bleu"]
    assert found == pytest.approx(expected, abs=1e-9)


def test_a_target_is_written_as_it_was_whatever_the_cleaning(project):
    write_lines(project / "rows.jsonl", [row | {"target": "好，ＯＫ！"} for row in summaries(30)])
    run = duibi.train(
        *DATA, *model_overrides("lstm", None), "clean=all", "batch_size=4", "epochs=15"
    )
    assert "ＯＫ" in duibi.predict(run, ["外卖"])[0].output


def test_naming_the_columns_that_would_be_found_changes_nothing(project):
    write_lines(
        project / "rows.jsonl", [{"问题": r["text"], "回答": r["target"]} for r in summaries(30)]
    )
    assert plan(*DATA, "data.text='问题'", "data.target='回答'").hash == plan(*DATA).hash
