"""Finished runs made up in memory, from their answers on the test rows."""

from dataclasses import dataclass

import numpy as np

from duibi.analysis import ScoredRun, judge
from duibi.analysis.saved import Facts, Prediction
from duibi.errors import UserError
from duibi.metrics import label_scores

GOLD = ["好", "差"] * 500


@dataclass
class Files:
    rows: list[Prediction]
    model: str
    digest_of: dict[str, str]

    def facts(self):
        return Facts(1000, "CPU", 64, 0, 0.0, 0.01, [f"model={self.model}"], False)

    def digests(self):
        return self.digest_of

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
    lr, size, rows_id = options.get("lr", "1"), options.get("size", 900), options.get("rows", "a b")
    texts = options.get("texts") or [f"文{number}" for number in range(len(gold))]
    rows = [
        Prediction(
            texts[i],
            given[i],
            line=i + 2,
            group=groups and groups[i],
            gold=gold[i],
            in_train=i in seen,
        )
        for i in range(len(gold))
    ]
    scores = label_scores(gold, given, given)
    metrics = {f"test/{name}": score for name, score in scores.items()}
    metrics |= {f"dev/{name}": dev for name in scores}
    metrics |= {"cost/train_seconds": seconds, "cost/peak_memory_mb": seed or 1}
    metrics |= {"rows/train": size, "rows/test": len(gold)}
    metrics |= options.get("metrics", {})
    settings = {"lr": lr, **options.get("settings", {})}
    settings |= {"data.limit": str(size)} if "size" in options and "trained" not in options else {}
    trained, source = options.get("trained", str(size)), options.get("source")
    own = [value for key, value in settings.items() if key != "data.fold"]
    group = "-".join([model, *own, trained, rows_id, source or ""])
    dev_rows, test_rows = rows_id.split()
    files = Files(rows, model, {"train": trained, "dev": dev_rows, "test": test_rows})
    own_hash = f"{group}-{seed}-{settings.get('data.fold')}"
    return ScoredRun(
        own_hash, model, group, rows_id, "env", seed, settings, metrics, files, source=source
    )


def folded(model, given, *, gold=GOLD, folds=range(5), count=5, is_random=False, **options):
    """A run for each of these folds, which tests on its own stretch of the rows."""
    runs, size = [], len(gold) // count
    for fold in folds:
        rows = slice(fold * size, (fold + 1) * size)
        own = {"gold": gold[rows], "texts": [f"文{number}" for number in range(len(gold))][rows]}
        own["settings"] = {"data.folds": str(count), "data.fold": str(fold)}
        own |= {"size": 800 + fold, "trained": "folds", "source": "file"}
        runs.append(run(model, fold if is_random else None, given[rows], **own | options))
    return runs


def seeded(model, accuracies, luck=0, **options):
    gold = options.get("gold", GOLD)
    return [run(model, s, answers(a, luck, gold), **options) for s, a in enumerate(accuracies)]


def compared(runs, metric="accuracy", **options):
    return judge("x", runs, metric, **options).comparison
