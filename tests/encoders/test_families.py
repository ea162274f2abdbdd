"""BERT's relatives against their stock models, the frozen encoder, and sentence vectors."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from encoder_types import check_type
from safetensors.torch import load_file, save_file
from samples import write_bert

import duibi
from duibi.data import Checkpoint, Example, fetch_checkpoint
from duibi.encoders import Bert, WordPieces
from duibi.errors import UserError
from duibi.layers import Batch, Rounding
from duibi.training.model import Model

NEZHA = Path(__file__).parents[1] / "nezha"
MASK = torch.arange(13) < torch.tensor([[13], [3], [8]])
IDS = torch.randint(5, 30, MASK.shape, generator=torch.Generator().manual_seed(0)) * MASK
TYPES = (torch.arange(13) >= 2) * MASK.long()


def packed(ids):
    return Batch.pack([row[row > 0].numpy() for row in ids], Rounding(4, 16, 8), np.full(3, 2))


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("Bert", {}),
        ("Bert", {"tie_word_embeddings": False}),
        ("Ernie", {"use_task_id": True, "type_vocab_size": 4, "hidden_act": "relu"}),
        ("Albert", {"embedding_size": 8, "num_hidden_layers": 4, "num_hidden_groups": 2}),
        ("Electra", {"embedding_size": 8}),
        ("Roberta", {"type_vocab_size": 1}),
        ("XLMRoberta", {}),
        ("DistilBert", {}),
    ],
)
def test_a_family_has_its_stock_states_word_scores_and_gradients(tmp_path, family, changes):
    stock_class = getattr(transformers, f"{family}ForMaskedLM")
    folder = write_bert(tmp_path, stock_class, pad_token_id=0, initializer_range=0.2, **changes)
    stock, encoder = stock_class.from_pretrained(folder), Bert(30, fetch_checkpoint(str(folder)))
    types = {"token_type_ids": TYPES} if encoder.has_types else {}
    expected = stock(IDS, attention_mask=MASK, output_hidden_states=True, **types)
    states = encoder.eval().tokens(packed(IDS))[: MASK.sum()]
    words = encoder.language_head()(states, encoder.embeddings)
    assert encoder.packed == (family != "DistilBert")
    torch.testing.assert_close(states, expected.hidden_states[-1][MASK], atol=2e-5, rtol=0)
    torch.testing.assert_close(words, expected.logits[MASK], atol=1e-4, rtol=0)
    torch.testing.assert_close(encoder.pool(packed(IDS))[:3], encoder(packed(IDS)).pooled[:3])

    for logits in (words, expected.logits[MASK]):
        logits.logsumexp(-1).mean().backward()
    wanted = stock.get_input_embeddings().weight.grad
    torch.testing.assert_close(encoder.embeddings.grad.to_dense(), wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["xlnet", "convbert", "mpnet"])  # tests/checkpoints has every type
def test_a_padded_type_equals_its_stock_model_and_reloads(tmp_path, kind):
    check_type(tmp_path, kind, has_head=kind != "xlnet")


def test_a_roformers_words_and_a_token_that_is_listed_twice_are_stored(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "$", "$", "今", "天", "的", "今天"]
    transformers.RoFormerConfig(vocab_size=len(tokens)).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(tokens), "utf-8")
    (first := WordPieces(Checkpoint(tmp_path))).learn([Example("今天")])
    (again := WordPieces()).restore(json.loads(json.dumps(first.state())))
    assert again([Example("今天的$")]).rows.ids.tolist() == [2, 10, 9, 6, 3]
    assert again.size == again.alphabet().size == len(tokens)


@pytest.mark.parametrize("layout", ["transformers", "Huawei"])
def test_nezha_equals_that_of_transformers_4(tmp_path, layout):
    folder, expected = NEZHA, load_file(NEZHA / "outputs.safetensors")
    if layout == "Huawei":  # BERT's names, in a pickle, with TensorFlow's for the norms
        config, folder = json.loads((NEZHA / "config.json").read_bytes()), tmp_path
        config |= {"use_relative_position": True, "model_type": None, "architectures": None}
        kept = {key: value for key, value in config.items() if value is not None}
        (folder / "config.json").write_text(json.dumps(kept), "utf-8")
        weights = {
            name.replace("nezha.", "bert.").replace("LayerNorm.weight", "LayerNorm.gamma"): weight
            for name, weight in load_file(NEZHA / "model.safetensors").items()
        }
        torch.save(weights, folder / "pytorch_model.bin")
    encoder, batch = Bert(30, Checkpoint(folder)).eval(), packed(expected["ids"])
    states = encoder.tokens(batch)[: MASK.sum()]
    words = encoder.language_head()(states, encoder.embeddings)
    torch.testing.assert_close(states, expected["states"][MASK])
    torch.testing.assert_close(encoder.pool(batch)[:3], expected["pooled"])
    torch.testing.assert_close(words, expected["words"][MASK])


def test_an_albert_with_berts_vocabulary_is_read_with_berts_tokenizer(tmp_path, tiny_bert):
    folder = write_bert(tmp_path, transformers.AlbertModel, embedding_size=8)
    numbers = transformers.AutoTokenizer.from_pretrained(tiny_bert).get_vocab()
    for file in folder.glob("tokenizer*"):
        file.unlink()
    (folder / "vocab.txt").write_text("\n".join(sorted(numbers, key=numbers.get)), "utf-8")
    rows = WordPieces(fetch_checkpoint(str(folder)), "auto").fit([Example("很好")])
    assert rows.rows.ids.tolist() == [numbers[token] for token in ("[CLS]", "很", "好", "[SEP]")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vocab_size": 20}, "Use the tokenizer that it was trained with"),
        ({"position_embedding_type": "relative_key"}, "transformers would ignore"),
    ],
)
def test_a_checkpoint_that_would_mislead_is_refused(project, small, cli, changes, message):
    folder = write_bert(project / "odd", **changes)
    assert message in cli("train", *small["bert"], f"model.pretrained={folder}", code=2).err


def test_a_nezha_that_lacks_a_weight_is_refused(tmp_path):
    folder = shutil.copytree(NEZHA, tmp_path / "nezha")
    weights = load_file(NEZHA / "model.safetensors")
    del weights["nezha.encoder.layer.1.output.dense.bias"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(UserError, match="lacks 1 of the encoder's weights"):
        Bert(30, Checkpoint(folder))


def test_frozen_vectors_are_made_once_and_are_the_stock_means(project, tiny_bert, cli, monkeypatch):
    calls, vectors = [], Model.vectors
    monkeypatch.setattr(Model, "vectors", lambda *both: calls.append(1) or vectors(*both))
    given = ["data.train=reviews.csv", "model=bert_frozen", f"model.pretrained={tiny_bert}"]
    results = duibi.multirun(*given, "model.module.c=1,10", "seed=0,1", "runtime.precision=fp32")
    assert (len({result.hash for result in results}), len(calls)) == (2, 3)
    assert duibi.reproduce(results[-1]).match

    texts = ["很好吃", "", "今天中午的米饭太难吃"]
    inputs = transformers.AutoTokenizer.from_pretrained(tiny_bert)(texts[2], return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(tiny_bert)(**inputs)[0][0].mean(0).detach()
    found = duibi.vectors(results[0], texts, "runtime.precision=fp32")
    np.testing.assert_allclose(found[1:], [np.zeros(32), expected], atol=1e-5)
    cli("predict", results[0].hash, "reviews.csv", "--vectors", "-o", "v.npy")
    lines = cli("predict", results[0].hash, "reviews.csv", "--vectors", "--json").lines
    np.testing.assert_allclose(np.load("v.npy"), [line["vector"] for line in lines], atol=1e-6)
    np.save("v.npy", found)
    cli("predict", results[0].hash, "reviews.csv", "--vectors", "-o", "v.npy", code=2)
