"""A run for each shipped model, task and loss, on files that never change.

To pin a new one, run `python -m released.hashes` in tests/, and add its line to hashes.json.
"""

import contextlib
import json
import tempfile
from pathlib import Path

from samples import plan, shipped

_TEXTS = [f"第{n}条，评论" for n in range(60)]
_ROWS = {
    "classify": lambda n: {"label": "甲乙丙"[n % 3]},
    "regress": lambda n: {"score": n / 7},
    "tag": lambda n: {"label": [[0, 1 + n % 2, "甲乙"[n % 2]]]},
    "qa": lambda n: {"question": f"{n}是什么？", "answer": "评论"},
    "choose": lambda n: {"question": "什么？", "options": ["评论", "新闻"], "answer": "评论"},
    "generate": lambda n: {"target": f"第{n}"},
    "pretrain": lambda n: {},
}
_TASK_OF = {"baseline": "tag", "bart": "generate", "bart_small": "generate", "vae": "generate"}
_TASK_OF |= {"bidaf": "qa", "qanet": "qa"}
_TASK_OF |= dict.fromkeys(["absolute", "huber", "squared"], "regress")
_FROM_SCRATCH = ("lstm", "text_cnn", "bidaf", "qanet", "vae")


def choices():
    """Each run's task, model and loss, as overrides."""
    runs = [f"task={_TASK_OF.get(m, 'classify')} model={m}" for m in shipped("model")]
    runs += [f"task={task} model=bert" for task in shipped("task")]
    runs += [f"task={_TASK_OF.get(s, 'classify')} model=lstm loss={s}" for s in shipped("loss")]
    return list(dict.fromkeys([*runs, "task=regress model=tfidf_lr"]))


def pinned():
    """Each of `choices`, by default and as first released."""
    return [each for run in choices() for each in (run, f"{run} {_as_released(run)}")]


def _as_released(run):
    """The overrides that undo the defaults that have changed since."""
    has_unit = run.split()[1].removeprefix("model=") in _FROM_SCRATCH
    return "data.near_copies=false" + " model.featurizer.unit=characters" * has_unit


def hash_of(choice):
    """Writes its files into the current folder."""
    task = choice.split()[0].removeprefix("task=")
    rows = ({"text": text} | _ROWS[task](n) for n, text in enumerate(_TEXTS))
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)), "ascii")
    for name in ("config.json", "vocab.txt", "model.safetensors"):
        Path(name).write_bytes(name.encode())
    start = [] if "_small" in choice else ["model.pretrained=."]
    return plan(*choice.split(), "data.train=rows.jsonl", "data.limit=30", *start).hash[:16]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(json.dumps({choice: hash_of(choice) for choice in pinned()}, indent=2))
