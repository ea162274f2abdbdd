"""Small data and models, made on the spot."""

import csv
import json
import random
import string
import subprocess
import sys
import time
from importlib.resources import files

import psutil
import torch
import transformers

from duibi.config import instantiate
from duibi.config.compose import Composer
from duibi.data import DataSettings, Example
from duibi.data.inputs import open_sheet
from duibi.data.reading import read_examples
from duibi.planning.planner import Planner
from duibi.store.store import Store
from duibi.training.corpus import Corpus
from duibi.training.recipe import Recipe, build

OPINIONS = {"好评": ["很好吃", "非常满意", "真不错"], "差评": ["太难吃", "特别失望", "差极了"]}
FILLER = "今天中午晚上外卖米饭面条饺子师傅送到楼下包装分量价格朋友一起点的这家店"


def reviews(count, seed=0, labels=tuple(OPINIONS)):
    """Distinct texts of varied length, whose label one phrase gives away."""
    draw, phrases, rows = random.Random(seed), list(OPINIONS.values()), {}
    while len(rows) < count:
        index = len(rows) % len(labels)
        phrase = draw.choice(phrases[index]) if index < 2 else string.ascii_lowercase[index] * 3
        before, after = ("".join(draw.choices(FILLER, k=draw.randint(2, n))) for n in (5, 14))
        rows[f"{before}{phrase}，{after}"] = labels[index]
    return [Example(text, label) for text, label in rows.items()]


def write_csv(path, examples, header=("text", "label"), **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(example.text, example.label) for example in examples]
        csv.writer(file, **options).writerows([header, *rows] if header else rows)
    return path


def read(path, **settings):
    given = DataSettings(**{"multi_label": "auto"} | settings)
    return read_examples(open_sheet(path, given.expected("train")), given, None, {})


def write_bert(folder, model_class=transformers.BertModel, characters="", **changes):
    """Like bert-base-chinese, it has no capitals and does not fold case."""
    characters = sorted(
        {*characters, *FILLER, "，", *"".join(p for ps in OPINIONS.values() for p in ps)}
    )
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[", "]", *letters, *characters]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    sizes = {
        "vocab_size": len(tokens),
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "max_position_embeddings": 128,
    }
    torch.manual_seed(0)
    model_class(model_class.config_class(**sizes | changes)).save_pretrained(folder)
    return folder


def shipped(group):
    """The names of a config group's files."""
    return sorted(f.name[:-5] for f in (files("duibi.conf") / group).iterdir() if f.is_file())


def plan(*overrides):
    return Planner().plan(Composer().settings(overrides), overrides)


def parts(*overrides):
    """The blueprint and the hardware that these overrides describe."""
    job = plan(*overrides)
    return instantiate.blueprint(
        job.settings, job.checkpoint, job.word_lists
    ), instantiate.hardware(job.settings)


def untrained(overrides, rows):
    blueprint, machine = parts(*overrides, "runtime.precision=fp32", "runtime.devices=cpu")
    corpus = Corpus.of({"train": rows}, blueprint)
    return build(blueprint, corpus, Recipe(None, "macro_f1"), machine), corpus


def reloaded(folder, overrides):
    settings = plan(*overrides, "runtime.precision=fp32", "runtime.devices=cpu").settings
    return instantiate.trained(folder, settings, {}, instantiate.hardware(settings))


def history(result, key):
    points = Store.open().client.get_metric_history(result.run_id, key)
    return dict(sorted((point.step, point.value) for point in points))


def start(*arguments, **options):
    """The command in a process of its own."""
    command = [sys.executable, "-P", "-m", "duibi", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return psutil.Popen(command, **pipes | options)


def finish(process, code=0):
    """The JSON lines of a started command."""
    out, err = process.communicate(timeout=600)
    assert process.returncode == code, err
    print(err)
    return [json.loads(line) for line in out.splitlines()]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found
