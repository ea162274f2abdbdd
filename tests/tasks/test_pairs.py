import random

import numpy as np
import pandas
import pytest
import torch
import transformers
from samples import FILLER, parts, read, write_bert

import duibi
from duibi.data import Example
from duibi.layers import Rounding


def pairs(count):
    """Neither text alone tells whether the two share their word."""
    draw, words, rows = random.Random(0), ["米饭", "面条", "饺子"], []
    for number in range(count):
        first, other = draw.sample(words, 2)
        texts = (
            word + "".join(draw.choices(FILLER[:8], k=3))
            for word in (first, (first, other)[number % 2])
        )
        rows.append([*texts, "同异"[number % 2]])
    return pandas.DataFrame(rows, columns=["sentence1", "sentence2", "label"])


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
def test_each_model_learns_from_both_texts(project, small, cli, model):
    frame = pairs(400)
    frame.to_csv("reviews.csv", index=False)
    run = duibi.train(*small[model], "epochs=12", "batch_size=16")
    assert run.metrics["test/accuracy"] > 0.9
    found = duibi.predict(run, frame[:20])
    assert found == duibi.predict(
        run, list(zip(frame.sentence1[:20], frame.sentence2[:20], strict=True))
    )
    one = cli(
        "predict", run.hash, "--text", found[1].text, "--text-pair", found[1].text_pair, "--json"
    )
    assert one.json["probabilities"] == pytest.approx(found[1].probabilities, abs=0.02)
    assert "takes pairs" in cli("predict", run.hash, "--text", "米饭", code=2).err
    cli("compare", "--html", "report.html")


@pytest.mark.parametrize("model_class", [transformers.BertModel, transformers.ElectraModel])
def test_a_pair_is_encoded_as_transformers_encodes_it(project, model_class):
    folder = write_bert(project / "bert", model_class)
    blueprint, _ = parts("data.train=reviews.csv", "model=bert", f"model.pretrained={folder}")
    texts = [("今天中午很好吃", "米饭"), ("面条", "送到楼下差极了，abc")]
    featurizer = blueprint.featurizer()
    rows = featurizer.fit([Example(a, text_pair=b) for a, b in texts])
    ours = (
        blueprint.encoder(featurizer.size).eval()(rows.batch(np.arange(2), Rounding(4, 16))).tokens
    )
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, return_tensors="pt"
    )
    stock = model_class.from_pretrained(folder)(**inputs).last_hidden_state[
        inputs.attention_mask > 0
    ]
    torch.testing.assert_close(ours[: len(stock)], stock, atol=1e-5, rtol=1e-5)


def test_pairs_without_a_header_are_named_by_index_and_found_again(project, cli):
    pairs(200).to_csv("pairs.tsv", sep="\t", header=False, index=False)
    assert "for pairs, data.text_pair" in cli("train", "data.train=pairs.tsv", code=2).err
    run = duibi.train("data.train=pairs.tsv", "data.text=0", "data.text_pair=1")
    found = duibi.predict(run, project / "pairs.tsv")
    assert [e.texts for e in found] == [
        e.texts for e in read(project / "pairs.tsv", text=0, text_pair=1).examples
    ]


def test_an_unlabelled_test_file_gets_predictions_and_no_score(project, cli):
    pairs(200).to_csv("train.csv", index=False)
    pairs(230)[200:].drop(columns="label").to_csv("test.csv")
    ran = cli(
        "train",
        "-m",
        "data.train=train.csv",
        "data.test=test.csv",
        "model=tfidf_lr,counts_lr",
        "--json",
    )
    assert {name.split("/")[0] for name in ran.lines[0]["metrics"]} == {"dev"}
    predictions = next(project.glob("mlruns/*/*/artifacts/predictions_test.jsonl"))
    assert len(pandas.read_json(predictions, lines=True).label.dropna()) == 30
    comparison = cli("compare", "--json", "--html", "a.html", "--latex", "a.tex").json
    assert (comparison["split"], comparison["pairs"][0]["p"]) == ("dev", None)
    cli("inspect", "data.train=train.csv", "data.test=test.csv", "model=lstm")
