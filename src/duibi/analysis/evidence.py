"""The saved predictions of several runs on the same rows, and the scores that follow from them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy import sparse

from duibi.analysis.comparison import Group
from duibi.analysis.saved import Row, ScoredRun
from duibi.analysis.significance import Sample, Seeds, resample
from duibi.data import repeat_key
from duibi.errors import UserError
from duibi.metrics import scorer_of

_SOME_RECALL = 0.03  # over the classes, beyond a constant answer's


class Evidence:
    def __init__(self, runs: Iterable[ScoredRun], metric: str, split: str) -> None:
        self.metric, self.split = metric, split
        self.rows: list[Row] = []
        self.predicted: dict[str, list[Any]] = {}  # by hash
        self.lost: dict[str, str] = {}  # why, by hash
        seen: set[int] = set()
        for run in runs:
            try:
                rows = run.files.predictions(split)
                if len(rows) != run.metrics[f"rows/{split}"]:
                    raise UserError(f"The predictions of {run.hash[:12]} are cut short.")
            except UserError as error:
                self.lost[run.hash] = str(error)
                continue
            self.rows = self.rows or rows
            self.predicted[run.hash] = [row.predicted for row in rows]
            seen.update(number for number, row in enumerate(rows) if row.in_train)
        # Runs may have trained on different rows; one that any of them saw is fair to none.
        self.every = np.arange(len(self.rows))
        self.unseen = np.setdiff1d(self.every, list(seen))
        self.gold: list[Any] = [row.gold for row in self.rows]
        self.annotations = self.rows[0].annotations if self.rows else None
        labels = chain(self.gold, *self.predicted.values())
        if self.annotations == "spans":
            labels = chain(span.label for spans in labels for span in spans)
        self.scorer = scorer_of(
            self.annotations, chain(labels, filter(None, [metric.partition("/")[2]]))
        )
        if self.rows and metric not in self.scorer.names:
            raise UserError(
                f"Models cannot be compared by {metric}. Give --metric {self.scorer.names[0]}."
            )
        self._counts = {run: self.scorer.counts(self.gold, x) for run, x in self.predicted.items()}
        # Copies of one text are no more evidence than one, so they count as a group too.
        self._units = [
            row.group or repeat_key(row.text, row.text_pair, row.options) for row in self.rows
        ]

    @property
    def leaks(self) -> bool:
        return self.split == "test" and 0 < len(self.unseen) < len(self.rows)

    @property
    def is_fair(self) -> bool:
        """Not where the rows were learnt, or chose the epochs and the settings."""
        return self.split == "test" and len(self.unseen) > 0

    @property
    def judged(self) -> np.ndarray:
        """The rows that a verdict rests on."""
        return self.unseen if self.leaks else self.every

    def samples(self, groups: Sequence[Group], rows: np.ndarray) -> list[Sample]:
        models = [
            Seeds(
                [self._counts_of(h, rows) for h in group.hashes],
                is_random=group.seeds != [None],
            )
            for group in groups
        ]
        score, relevant = partial(self.scorer.score, self.metric), self.scorer.columns(self.metric)
        return resample(models, score, self.units(rows), relevant)

    def units(self, rows: np.ndarray) -> list[str]:
        return [self._units[row] for row in rows]

    def totals(self, group: Group) -> np.ndarray:
        """(seeds, columns), over the judged rows."""
        return np.stack([self._counts_of(h, self.judged).sum(axis=0) for h in group.hashes])

    def collapsed(self, group: Group, sample: Sample) -> list[str]:
        """The runs that are right no more often than a constant answer, nor in rare classes."""
        if self.annotations:
            return []
        ours, constant = self.scorer.reduce(sample.totals), self._constant
        if constant["accuracy"] == 1:
            return []
        recalls = (ours["recall"] - constant["recall"])[:, constant["rows"] > 0].mean(axis=1)
        is_idle = (ours["accuracy"] <= constant["accuracy"]) & (recalls < _SOME_RECALL)
        return list(compress(group.hashes, is_idle))

    def _counts_of(self, run: str, rows: np.ndarray) -> sparse.csr_array:
        if not self.scorer.is_relative:
            return self._counts[run][rows]
        return self.scorer.counts(*([x[i] for i in rows] for x in (self.gold, self.predicted[run])))

    @cached_property
    def _constant(self) -> dict[str, np.ndarray]:
        gold = [self.gold[i] for i in self.judged]
        [(commonest, _)] = Counter(gold).most_common(1)
        return self.scorer.reduce(self.scorer.counts(gold, [commonest] * len(gold)).sum(axis=0))
