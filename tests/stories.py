"""Finished runs made up in memory, from their answers on the test rows."""

from dataclasses import dataclass

import numpy as np

from duibi.analysis import ScoredRun, judge
from duibi.analysis.saved import Facts, Row
from duibi.errors import UserError
from duibi.metrics import label_scores

GOLD = ["好", "差"] * 500


@dataclass
class Files:
    rows: list[Row]
    model: str
    test_digest: str

    def facts(self):
        return Facts(
            1000, "CPU", self.test_digest, 64, 0, 0.0, 0.01, [f"model={self.model}"], False
        )

    def predictions(self, split):
        return self.rows

    def chances(self, split):
        raise UserError("none")

    def curve(self, name):
        return [(1, 0.5), (2, 0.6)]

    def audit(self):
        raise UserError("none")

    def features(self):
        return {}


def answers(accuracy, luck=0, gold=GOLD):
    """Right on exactly this share of the rows. `luck` chooses which."""
    labels = sorted(set(gold))
    wrong = np.random.default_rng(luck).permutation(len(gold))[round(accuracy * len(gold)) :]
    given = list(gold)
    for row in wrong:
        given[row] = labels[labels.index(gold[row]) - 1]
    return given


def run(model, seed, given, *, gold=GOLD, dev=0.5, seconds=2, seen=(), groups=None, **options):
    lr, size, rows_id = options.get("lr", "1"), options.get("size", 900), options.get("rows", "a a")
    texts = options.get("texts") or [f"文{number}" for number in range(len(gold))]
    rows = [
        Row(texts[i], gold[i], given[i], i in seen, i + 2, groups and groups[i])
        for i in range(len(gold))
    ]
    scores = label_scores(gold, given, given)
    metrics = {f"test/{name}": score for name, score in scores.items()}
    metrics |= {f"dev/{name}": dev for name in scores}
    metrics |= {"cost/train_seconds": seconds, "cost/peak_memory_mb": seed or 1}
    metrics |= {"rows/train": size, "rows/test": len(gold)}
    group = f"{model}-{lr}-{size}-{rows_id}"
    files = Files(rows, model, rows_id.split()[1])
    return ScoredRun(
        f"{group}-{seed}", model, group, rows_id, "env", seed, {"lr": lr}, metrics, files
    )


def seeded(model, accuracies, luck=0, **options):
    gold = options.get("gold", GOLD)
    return [run(model, s, answers(a, luck, gold), **options) for s, a in enumerate(accuracies)]


def compared(runs, metric="accuracy", **options):
    return judge("x", runs, metric, **options).comparison
