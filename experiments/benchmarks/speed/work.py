"""The rows and the weights that all contenders get."""

import json
from functools import cache
from pathlib import Path

import torch
import transformers

from duibi.data import fetch_checkpoint, load_dataset
from duibi.encoders import Bert
from duibi.errors import UserError
from duibi.runs.config.compose import Composer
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
