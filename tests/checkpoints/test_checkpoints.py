"""Checkpoints as their makers publish them, with what is odd about each."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from annotated import summaries, write_lines
from encoder_types import prepared
from safetensors.torch import load_file, save_file
from samples import reloaded, reviews, untrained, write_bert

import duibi
from duibi.data import Example, fetch_checkpoint
from duibi.encoders import Bert, WordPieces
from duibi.layers import Batch

IDS = torch.tensor([[2, 61, 70, 4, 88, 3]])
WRITTEN = [Example(row["text"], outputs=(row["target"],)) for row in summaries(12)]
SEQ2SEQ = {"decoder_start_token_id": 0, "eos_token_id": 3, "pad_token_id": 0}


def overrides(folder, model="bert"):
    return [f"model={model}", f"model.pretrained={folder}", "data.train=reviews.csv"]


def generating(folder, model="bert"):
    rows = write_lines(Path("rows.jsonl"), summaries(12))
    return [*overrides(folder, model), "task=generate", f"data.train={rows}"]


def add_weights(folder, shapes):
    """New ones, whatever the config says of ties."""
    weights = load_file(file := folder / "model.safetensors")
    weights |= {name: torch.randn_like(weights[like]) for name, like in shapes.items()}
    save_file(weights, file, {"format": "pt"})
    return folder


def uer_bert(folder):
    untied = {"cls.predictions.decoder.weight": "bert.embeddings.word_embeddings.weight"}
    return add_weights(write_bert(folder, transformers.BertForMaskedLM), untied)


def vocabulary_file(folder, change):
    """Leaves the folder a vocab.txt alone, with its lines changed."""
    numbers = transformers.AutoTokenizer.from_pretrained(folder).get_vocab()
    for file in folder.glob("tokenizer*"):
        file.unlink()
    tokens = change(sorted(numbers, key=numbers.get))
    (folder / "vocab.txt").write_text("\n".join(tokens), "utf-8")
    return tokens


def assert_same_logits(folder):
    stock = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    encoder = Bert(90, fetch_checkpoint(str(folder))).eval()
    states = encoder.tokens(Batch.pack(list(IDS.numpy())))[: IDS.shape[1]]
    found = encoder.language_head(must_be_trained=True)(states, encoder.embeddings)
    torch.testing.assert_close(found, expected := stock(IDS).logits[0], atol=1e-4, rtol=0)
    return expected


@pytest.mark.parametrize("family", ["Albert", "Electra", "Roberta", "DistilBert"])
def test_an_untied_head_has_its_stock_logits(tmp_path, family):
    made = getattr(transformers, f"{family}ForMaskedLM")
    options = {"tie_word_embeddings": False, "hidden_act": "relu", "initializer_range": 0.2}
    weights = load_file(write_bert(tmp_path, made, **options) / "model.safetensors")
    assert_same_logits(add_weights(tmp_path, {n: n for n in weights if n.endswith("decoder.bias")}))


def test_an_untied_head_is_read_whatever_the_config_says_and_kept_by_pre_training(project):
    before = assert_same_logits(folder := uer_bert(project / "uer"))
    run = duibi.train(*overrides(folder), "task=pretrain", "epochs=1", "lr=1e-9")
    [encoder] = project.glob(f"mlruns/*/{run.run_id}/artifacts/encoder")
    torch.testing.assert_close(assert_same_logits(encoder), before, atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", ["bert", "t5", "bart"])
def test_an_untied_head_is_still_untied_when_the_model_is_loaded_again(project, kind):
    if kind == "bert":
        given = generating(uer_bert(project / kind))
    elif kind == "t5":
        folder = write_bert(
            project / kind, transformers.T5ForConditionalGeneration, d_ff=8, **SEQ2SEQ
        )
        given = generating(add_weights(folder, {"lm_head.weight": "shared.weight"}), "bart")
    else:
        sizes = {f"{half}_{k}": 2 for half in ("encoder", "decoder") for k in ("layers", "ffn_dim")}
        folder = write_bert(
            project / kind, transformers.BartForConditionalGeneration, **sizes, **SEQ2SEQ
        )
        untied = ["lm_head.weight", "model.decoder.embed_tokens.weight"]
        given = generating(
            add_weights(folder, dict.fromkeys(untied, "model.shared.weight")), "bart"
        )
    model, _ = untrained(given, WRITTEN)
    model.save(project / "saved")
    again = reloaded(project / "saved", given)
    torch.testing.assert_close(
        again.network.state_dict(), model.network.state_dict(), atol=0, rtol=0
    )
    assert len(list(again.network.parameters())) == len(list(model.network.parameters()))


def test_a_token_that_is_listed_twice_leaves_every_id_in_range(project, capfd):
    def like_ernie(tokens):
        return [*(token for token in tokens if token != "[UNK]"), "$", "$", "[UNK]"]

    folder = write_bert(project / "ernie", transformers.ErnieForMaskedLM, vocab_size=120)
    tokens = vocabulary_file(folder, like_ernie)
    run = duibi.train(*generating(folder), "epochs=1")
    assert run.error is None
    alphabet = (predictor := duibi.predictor(run)).model.featurizer.alphabet()
    assert alphabet.size == len(tokens)
    assert alphabet.encode(["$龘"]).ids.tolist() == [len(tokens) - 2, len(tokens) - 1]
    assert tokens.index("$") in alphabet.special  # it has no token, so it is never written
    assert predictor(["很好吃$龘"])[0].output is not None
    assert capfd.readouterr().out == ""


def test_a_roformer_reads_jieba_words_in_training_and_ever_after(project):
    folder = write_bert(project / "roformer", transformers.RoFormerForMaskedLM, vocab_size=120)
    tokens = vocabulary_file(folder, lambda own: [*own, "今天", "米饭", "满意"])
    text = "今天的 米饭NBA x1，非常满意〇㐀😋 "
    stock = transformers.RoFormerTokenizer({token: n for n, token in enumerate(tokens)})
    expected = stock(text)["input_ids"]
    assert tokens.index("米饭") in expected

    pretraining = duibi.train(*overrides(folder), "task=pretrain", "epochs=1")
    run = duibi.train(*overrides(pretraining.hash), "epochs=1")
    assert duibi.predictor(run).model.featurizer([Example(text)]).rows.ids.tolist() == expected


@pytest.mark.parametrize(
    ("family", "changes"), [("XLNet", {"d_head": 16, "d_inner": 32}), ("GPT2", {})]
)
def test_a_model_that_sums_up_at_its_last_token_reads_the_whole_text(project, family, changes):
    folder = write_bert(project / "model")
    made = getattr(transformers, f"{family}Model")
    sizes = {"vocab_size": 120, "hidden_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    (stock := made(made.config_class(**sizes, **changes)).eval()).save_pretrained(folder)
    model, _ = untrained(overrides(folder), reviews(20))
    assert model.max_len is None or model.max_len > 20
    features = model.rows([Example("今天很好吃"), Example("差")]).features
    ids = torch.from_numpy(features.rows.ids[:7]).long()[None]
    types = {"token_type_ids": torch.tensor([[0] * 6 + [2]])} if family == "XLNet" else {}
    pooled = model.network.encoder.eval().pool(Batch.pack(np.split(features.rows.ids, [7])))
    torch.testing.assert_close(pooled[0], stock(ids, **types).last_hidden_state[0, -1])
    assert model.featurizer.longest >= 1024


def test_a_tokenizers_limit_of_minus_one_is_no_limit(tmp_path):
    file = write_bert(tmp_path) / "tokenizer_config.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"model_max_length": -1}), "ascii")
    (featurizer := WordPieces(fetch_checkpoint(str(tmp_path)))).learn([Example("好")])
    assert featurizer.longest == 128


def test_a_model_that_needs_more_than_ids_is_refused_before_training(project, cli):
    folder = write_bert(project / "t5", transformers.T5Model, d_ff=8, **SEQ2SEQ)
    assert "Give model=bart for it" in cli("train", *overrides(folder), code=2).err


def test_a_decoder_that_was_trained_on_its_first_token_still_reads_that(tmp_path):
    overrides, rows = prepared(tmp_path, "gpt2")
    model, _ = untrained(overrides, rows)
    features = model.featurizer(rows)
    by_last = model.outputs(features)
    model.network.encoder.pools_last = None
    model.save(tmp_path / "saved")
    found = reloaded(tmp_path / "saved", overrides).outputs(features)
    assert (found == model.outputs(features)).all()
    assert (found != by_last).any()
