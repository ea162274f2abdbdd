"""Makes format_N.tar.xz: a small store and its exports, with the answers that they gave.

Run once for each format, with the duibi that was released: `python -m released.store` in tests/.
"""

import contextlib
import json
import sqlite3
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from annotated import MAKERS, model_overrides, write_lines
from samples import reviews, write_bert, write_csv

import duibi
from duibi.schema.record import FORMAT

TEXTS = ["今天的米饭很好吃，师傅", "晚上特别失望，面条"]
INPUTS = {
    "qa": [(text, "米饭？") for text in TEXTS],
    "choose": [(text, "外卖？", ["很好吃", "差"]) for text in TEXTS],
}
RUNTIME = ["runtime.devices=cpu", "runtime.precision=fp32", "runtime.threads=1"]
EXPORTS = {"tfidf_lr": {"onnx": True}, "bert": {}, "tag": {}}


def answers(reference, name, **options):
    found = duibi.predict(reference, INPUTS.get(name, TEXTS), *RUNTIME, **options)
    return json.loads(json.dumps([each.content() for each in found], default=str))


def _train():
    write_bert(Path("bert"), hidden_size=8, intermediate_size=8, initializer_range=0.2)
    rows = reviews(80)
    near_copies = [replace(row, text=f"{row.text}啊") for row in rows[::4]]
    write_csv(Path("reviews.csv"), rows + near_copies)
    lstm = [*model_overrides("lstm", None), "model.encoder.embedding=4", "model.encoder.hidden=4"]
    plain = ["data.train=reviews.csv", "name=reviews"]
    runs = {"tfidf_lr": plain, "lstm": plain + lstm}
    runs["bert"] = plain + model_overrides("bert", "./bert") + ["epochs=10"]
    for task, make in MAKERS.items():
        runs[task] = [f"task={task}", f"data.train={write_lines(Path(f'{task}.jsonl'), make(40))}"]
        runs[task] += [*lstm, "epochs=4"]
    return {name: duibi.train(*each, *RUNTIME, "batch_size=8") for name, each in runs.items()}


def _make():
    results = _train()
    for name, options in EXPORTS.items():
        duibi.export(results[name], f"exports/{name}", **options)
    expected = {
        name: {"hash": run.hash, "metrics": run.metrics, "answers": answers(run, name)}
        for name, run in results.items()
    }
    Path("expected.json").write_text(json.dumps(expected), "ascii")
    with contextlib.closing(sqlite3.connect("mlflow.db")) as database:
        database.execute("VACUUM")


def _packed(entry):
    """An export's wheel is only for installing, and is larger than all the rest."""
    return None if entry.name.endswith(".whl") else entry


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(f"format_{FORMAT}.tar.xz")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _make()
        with tarfile.open(target, "x:xz") as archive:
            archive.add(".", filter=_packed)
