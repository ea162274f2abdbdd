"""What every task must do over every encoder, and through every command."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from annotated import MAKERS, choices, model_overrides, questions, tagged, write_lines
from graphs import emulate_graphs, has_the_eager_weights, was_replayed
from samples import write_bert

import duibi
from duibi.encoders import Padded
from duibi.errors import UserError
from duibi.layers import Batch, Rounding

VARIANTS = [
    *(f"{model} task=tag" for model in ("baseline", "lstm", "bert")),
    "lstm task=tag task.head=softmax task.context=cnn lr=4e-3",
    "bert task=tag task.head=span task.context=bilstm",
    "lstm task=tag task.head=span max_len=12",
    "text_cnn task=tag",
    *(f"{model} task=qa" for model in ("lstm", "bidaf", "qanet", "bert")),
    "bert task=qa max_len=24",
    *(f"{model} task=choose" for model in ("baseline", "tfidf_lr", "lstm", "bert")),
]


def inputs(rows):
    keys = [key for key in ("text", "context", "question", "options") if key in rows[0]]
    return [tuple(row[key] for key in keys) if len(keys) > 1 else row["text"] for row in rows]


def overrides(project, tiny_bert, variant, count=48):
    model, task, *more = variant.split()
    rows = MAKERS[task.partition("=")[2]](count)
    write_lines(project / "rows.jsonl", rows)
    splits = [f"data.{split}=rows.jsonl" for split in ("train", "dev", "test")]
    return rows, [task, *splits, *model_overrides(model, tiny_bert), "batch_size=8", *more]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.slow
def test_it_overfits_reloads_and_ignores_its_batch(project, tiny_bert, variant):
    rows, given = overrides(project, tiny_bert, variant)
    result = duibi.train(*given, "epochs=14", "runtime.precision=fp32")
    assert result.metrics.get(f"test/{result.metric}", 0) >= 0.9, result.error

    (project / "rows.jsonl").unlink()
    together = duibi.predict(result.hash, inputs(rows), "runtime.precision=fp32")
    for row, found in zip(rows, together, strict=True):
        assert all(found.text[span.start : span.end] == span.text for span in found.spans or ())
        row["is_right"] = (
            found.answer == row["answer"]
            if "answer" in row
            else [[s.start, s.end, s.label] for s in found.spans] == row["label"]
        )
    assert sum(row["is_right"] for row in rows) >= 0.75 * len(rows)
    [alone] = duibi.predict(result.hash, inputs(rows)[:1], "runtime.precision=fp32")
    assert alone.annotation == together[0].annotation


@pytest.mark.parametrize(
    "variant",
    [
        "lstm task=tag task.context=cnn",
        "bert task=tag task.head=span",
        "bidaf task=qa",
        "qanet task=qa",
        "text_cnn task=tag",
        "vae task=generate",
        "bert task=qa",
        "bert task=choose",
        "lstm task=generate",
        "bert task=generate",
    ],
)
def test_its_step_can_be_replayed(project, tiny_bert, monkeypatch, variant):
    emulate_graphs(monkeypatch)
    _, given = overrides(project, tiny_bert, variant, 20)
    result = duibi.train(*given, "epochs=3", "runtime.devices=cpu")
    assert was_replayed(result)
    assert has_the_eager_weights(result, monkeypatch)


@pytest.mark.parametrize("task", MAKERS)
def test_every_command_serves_it(project, cli, task):
    rows = MAKERS[task](60)
    rows[0] |= {key: f"<script>{rows[0][key]}" for key in ["question"] if key in rows[0]}
    data = [f"task={task}", f"data.train={write_lines(project / 'rows.jsonl', rows)}"]
    assert sum(cli("inspect", "--json", *data).json["rows"].values()) == 60
    assert cli("train", "--json", *data).json["model"] == "baseline"

    small = {"epochs": 1, "model.encoder.embedding": 8, "model.encoder.hidden": 8}
    study = {"seeds": [0, 1], "folds": None, "models": {"baseline": None, "lstm": small}}
    (project / "study.yaml").write_text(json.dumps(study), "utf-8")
    *runs, comparison = cli("sweep", "study.yaml", "--json", "--html", "r.html", *data).lines
    assert [run["status"] for run in runs] == ["reused", "trained", "trained"]
    assert all(m["low"] - 1e-9 <= m["mean"] <= m["high"] + 1e-9 for m in comparison["models"])
    assert len(comparison["pairs"]) == 1
    assert f"task={task}" in comparison["models"][0]["command"]
    page = (project / "r.html").read_text("utf-8")
    assert "Where the models disagree" in page
    assert bool(re.search('<mark class="(right|off)">', page)) == (task in ("tag", "qa"))
    assert page.count("<script>") == 1
    assert all(cli("reproduce", "--json", run["hash"]).json["match"] for run in runs[:2])

    lines = cli("predict", runs[0]["hash"], "rows.jsonl", "--json").lines
    assert len(lines) == 60
    assert all({"tag": "spans", "generate": "output"}.get(task, "answer") in line for line in lines)
    cli("predict", runs[0]["hash"], "rows.jsonl", "--output", "out.csv")
    assert pd.read_csv("out.csv")["prediction"].notna().all()
    frame = duibi.train(f"task={task}", data=pd.DataFrame(rows))
    assert frame.hash == runs[0]["hash"]
    assert duibi.reproduce(duibi.train(f"task={task}", data=pd.DataFrame(rows[1:]))).match


def test_an_entity_far_into_a_text_is_found_through_windows(project, tiny_bert):
    _, given = overrides(project, tiny_bert, "lstm task=tag max_len=64")
    far = {"text": "今天中午" * 137 + "楼下太难吃朋友", "label": [[550, 553, "BAD"]]}
    result = duibi.train(*given, f"data.test={write_lines(project / 'far.jsonl', [far] * 2)}")
    assert result.metrics["test/f1"] == 1
    assert duibi.predict(result, [far["text"]])[0].spans[0].start == 550


def test_a_users_padded_module_can_give_token_states():
    class Module(torch.nn.Embedding):
        width = 4

        def forward(self, ids, mask):
            return super().forward(ids)

    encoder = Padded(9, lambda size: Module(size, 4))
    batch = Batch.pack([np.array([1, 2, 3]), np.array([4])], Rounding(4, 16, 8))
    assert torch.equal(encoder.tokens(batch)[:4], encoder.module.weight[1:5])


def test_only_the_span_head_finds_nested_entities(project, tiny_bert):
    rows, given = overrides(project, tiny_bert, "lstm task=tag")
    for row in rows:
        row["label"] += [
            [start, start + 1, "FIRST"] for start, end, _ in row["label"] if end > start + 1
        ]
    write_lines(project / "rows.jsonl", rows)
    flat, nested = duibi.multirun(*given, "task.head=crf,span", "epochs=14")
    assert flat.metrics["test/recall/FIRST"] == 0
    assert nested.metrics["test/f1"] > 0.9


def test_a_question_without_an_answer_gets_none(project, tiny_bert):
    rows, given = overrides(project, tiny_bert, "lstm task=qa")
    for row in rows[::3]:
        row |= {"context": row["context"].replace(row["answer"], ""), "answer": []}
    write_lines(project / "rows.jsonl", rows)
    result = duibi.train(*given, "epochs=14")
    assert result.metrics["test/em"] > 0.9
    assert [e.answer for e in duibi.predict(result, inputs(rows[:2]))] == [None, rows[1]["answer"]]


def test_answers_are_found_among_documents(project, tiny_bert, cli):
    rows = questions(80)
    write_lines(
        project / "docs.jsonl", ({"docid": n, "text": r["context"]} for n, r in enumerate(rows))
    )
    asked = (
        {"docid": n, "question": r["question"], "answer": r["answer"]} for n, r in enumerate(rows)
    )
    data = ["task=qa", f"data.train={write_lines(project / 'asked.jsonl', asked)}"]
    assert "data.documents=FILE" in cli("train", *data, code=2).err
    data += ["data.documents=docs.jsonl", *model_overrides("bidaf", tiny_bert), "task.retrieve=3"]
    result = duibi.train(*data, "epochs=12", "batch_size=8")
    assert 0.8 < result.metrics["test/retrieval_recall"] <= 1
    assert result.metrics["dev/f1"] > 0.4
    assert "Retrieval recall is" in " ".join(duibi.compare().cautions)
    baseline = duibi.train(*data[:3])
    assert "test/retrieval_recall" not in duibi.train(*data[:3], "task.retrieve=null").metrics

    write_lines(
        project / "docs.jsonl",
        ({"docid": n, "text": r["context"]} for n, r in enumerate([*rows, {"context": "另一篇"}])),
    )
    assert "documents file has changed" in cli("reproduce", result.hash, code=2).err
    (project / "docs.jsonl").unlink()
    longest = max(rows, key=lambda row: len(row["question"]))
    read, matched = (
        cli("predict", run.hash, "--question", longest["question"], "--json").json
        for run in (result, baseline)
    )
    assert read["text"] in [row["context"] for row in rows]
    assert read["answer"] == read["text"][read["spans"][0]["start"] : read["spans"][0]["end"]]
    assert matched["text"] == longest["context"]
    assert longest["answer"] in matched["answer"]


def test_a_pretrained_reader_answers_as_its_stock_forward_pass_does(project):
    folder = write_bert(
        project / "reader", transformers.DistilBertForQuestionAnswering, initializer_range=0.3
    )
    rows = questions(20)
    data = ["task=qa", f"data.train={write_lines(project / 'rows.jsonl', rows)}", "max_len=128"]
    result = duibi.train(*data, "model=bert", f"model.pretrained={folder}", "epochs=0")
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for row, found in zip(
        rows, duibi.predict(result, inputs(rows), "runtime.precision=fp32"), strict=True
    ):
        encoded = tokenizer(row["question"], row["context"], return_tensors="pt")
        output = stock(encoded["input_ids"])
        passage = [n for n, side in enumerate(encoded.sequence_ids()) if side == 1]
        both = output.start_logits[0, passage, None] + output.end_logits[0, passage]
        is_allowed = torch.ones_like(both).triu().tril(29).bool()
        first, last = divmod(int(both.masked_fill(~is_allowed, -1e9).argmax()), len(passage))
        assert found.answer == row["context"][first : last + 1]


def test_a_cloze_option_is_read_in_its_blank(project, tiny_bert):
    rows = [
        {
            "text": "今天" * 80 + row["context"].replace(row["answer"], "____"),
            "options": row["options"],
            "answer": row["answer"],
        }
        for row in choices(60)
    ]
    data = ["task=choose", f"data.train={write_lines(project / 'rows.jsonl', rows)}"]
    result = duibi.train(*data, *model_overrides("lstm", tiny_bert), "max_len=64", "batch_size=6")
    assert result.metrics["test/accuracy"] == 1
    [found] = duibi.predict(result, [("外卖____", ["太难吃", "差", "真不错", "特别失望", "米饭"])])
    assert sum(found.probabilities.values()) == pytest.approx(1)
    assert len(found.probabilities) == 5


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("model=tfidf_lr", "Give model=baseline"),
        ("metric=accuracy", "no metric=accuracy"),
        ("data.shots=2", "give data.limit"),
        ("model=lstm epochs=0", "scores a pretrained model"),
        ("model=lstm task.head=bio", "task.head=bio is not allowed"),
    ],
)
def test_a_setting_that_does_not_suit_tagging_is_refused(project, more, message):
    with pytest.raises(UserError, match=message):
        duibi.train(
            "task=tag", f"data.train={write_lines(project / 'r', tagged(30))}", *more.split()
        )
