"""Whether the fast path learns as the plain one does: BERT on paper titles in 13 classes.

python experiments/benchmarks/speed/learning.py
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import with_transformers
from work import HARDWARE, pretrained, rows

import duibi

sys.path.append(str(Path(__file__).parents[3] / "tests"))
from plain import plain_losses
from samples import history

SEEDS = [0, 1, 2]


def main() -> None:
    bert = ["model=bert", f"model.pretrained={pretrained()}", "max_len=32", "epochs=1", "lr=5e-5"]
    short = ["data=csl_category", "data.limit=640", "data.eval_limit=13", *bert]
    ours = [*history(duibi.train(*short, "model.encoder.dropout=0"), "train/loss").values()]
    plain = plain_losses(short)
    print(f"Without dropout the plain fp32 loss goes from {plain[0]:.3f} to {plain[-1]:.3f};")
    gap = np.abs(np.subtract(ours, plain)).max()
    print(f"duibi's in {HARDWARE.precision} is never further from it than {gap:.3f}.", flush=True)

    data = ["data=csl_category", "data.limit=960", "data.eval_limit=400"]
    results = [duibi.train(*data, *bert, f"{seed=}") for seed in SEEDS]
    work = rows(*data), pretrained(), 32, 32, HARDWARE.precision
    scores = {
        "duibi": [result.metrics["dev/accuracy"] for result in results],
        "Trainer": with_transformers.sweep(*work, 1, [5e-5], SEEDS, tuning={})["scores"],
    }
    for name, each in scores.items():
        print(f"{name}: dev accuracy {np.mean(each):.1%}, SD {np.std(each, ddof=1):.1%}")


os.environ.pop("MLFLOW_TRACKING_URI", None)
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    main()
