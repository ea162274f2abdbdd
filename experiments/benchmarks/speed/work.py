"""The rows and the weights that all contenders get."""

import json
from functools import cache
from itertools import pairwise
from pathlib import Path

import torch
import transformers

from duibi.config.compose import Composer
from duibi.config.instantiate import blueprint
from duibi.data import fetch_checkpoint, load_dataset
from duibi.encoders import Bert
from duibi.errors import UserError
from duibi.planning.planner import Planner
from duibi.training.corpus import Corpus
from duibi.training.hardware import choose_hardware

HARDWARE = choose_hardware(Bert)
ON_CPU = HARDWARE.device.type == "cpu"
_VOCABULARY = 21_128


@cache
def rows(*overrides: str) -> str:
    """A file of the splits as duibi cuts them."""
    splits = load_dataset(Composer().settings(overrides).data).splits
    file = Path(f"{' '.join(overrides)}.json").resolve()
    file.write_text(
        json.dumps({s: [e.content() for e in each] for s, each in splits.items()}), "ascii"
    )
    return str(file)


@cache
def windows(*overrides: str) -> str:
    """A file of the token ids of each row that duibi pre-trains on."""
    job = Planner().plan(Composer().settings(overrides))
    parts = blueprint(job.settings, job.checkpoint, job.word_lists)
    corpus = Corpus.of({"train": job.dataset.splits["train"]}, parts)
    task = parts.task_for(corpus.featurizer)
    found = task.rows(
        corpus.pieces["train"], corpus.features["train"], job.settings.max_len
    ).features
    (opening, _, closing), ids = found.alphabet.marks, found.store.tokens["id"]
    each = [[*opening, *ids[start:end].tolist(), *closing] for start, end in pairwise(found.bounds)]
    file = Path(f"{job.hash}.json").resolve()
    file.write_text(json.dumps({"train": [{"input_ids": row} for row in each]}), "ascii")
    return str(file)


@cache
def untrained(kind: str) -> str:
    """A base-size "bert" or "bart" with random weights, which never ends a text early."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained())
    folder = Path(kind).resolve()
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    options = {"vocab_size": _VOCABULARY, "pad_token_id": 0, "eos_token_id": tokenizer.sep_token_id}
    if kind == "bert":
        model = transformers.BertForMaskedLM(transformers.BertConfig(**options))
        model.cls.predictions.bias.data[tokenizer.sep_token_id] = -100
    else:
        sizes = {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}
        options |= {f"{half}_{k}": v for half in ("encoder", "decoder") for k, v in sizes.items()}
        model = transformers.BartForConditionalGeneration(
            transformers.BartConfig(d_model=768, forced_eos_token_id=None, **options)
        )
        model.final_logits_bias[0, tokenizer.sep_token_id] = -100
    model.save_pretrained(folder)
    return str(folder)


@cache
def pretrained() -> str:
    try:
        return str(fetch_checkpoint("google-bert/bert-base-chinese").folder)
    except UserError:
        print("The Hub cannot be reached, so the weights are random.")
    marks = [*map(chr, range(33, 127)), *"。，！？、；：（）…～"]
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *marks,
        *map(chr, range(0x4E00, 0x9FA6)),
    ]
    folder = Path("random-bert").resolve()
    transformers.BertTokenizer(vocab={t: i for i, t in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=_VOCABULARY)).save_pretrained(folder)
    return str(folder)
