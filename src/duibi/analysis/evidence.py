"""The saved predictions of several runs, lined up by test row, and the scores that follow."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from duibi.analysis.bootstrap import Sample, Seeds, resample
from duibi.analysis.comparison import Group
from duibi.analysis.saved import Prediction, ScoredRun
from duibi.data import SPECS, spec_of
from duibi.errors import UserError
from duibi.metrics import Scorer, StoredScorer

_SOME_RECALL = 0.03  # over the classes, beyond a constant answer's


class Answers(NamedTuple):
    """A run's predictions, and the number of the row that each is for."""

    rows: np.ndarray
    predicted: list[Any]
    scored: list[Any]  # what the scorer is given: the same, or a user's metric's stored numbers


class Evidence:
    """Runs' predictions, lined up with `rows`: the test rows of every fold and split in turn.

    `earlier` runs are of other versions of the data. They answer for the texts that they too were
    tested on and had not seen, and are scored by the labels of `runs`.
    """

    def __init__(
        self, runs: Iterable[ScoredRun], metric: str, split: str, earlier: Iterable[ScoredRun] = ()
    ) -> None:
        self.metric, self.split = metric, split
        self.rows: list[Prediction] = []
        self.answers: dict[str, Answers] = {}  # by hash, as are the next two
        self.relabelled: dict[str, np.ndarray] = {}  # the rows that had another label then
        self.lost: dict[str, str] = {}  # why
        self.is_dev = False  # whether the test rows are the dev rows
        seen = self._add_runs(runs)
        # Runs may have trained on different rows; one that any of them saw is fair to none.
        self.every = np.arange(len(self.rows))
        self.unseen = self.every[:0] if self.is_dev else np.setdiff1d(self.every, list(seen))
        self.gold: list[Any] = [row.gold for row in self.rows]
        self.spec = spec_of(self.rows[0]) if self.rows else SPECS[None]
        self.is_stored = bool(self.rows) and metric in (self.rows[0].scores or ())
        self.by_class = self.spec.has_classes and not self.is_stored  # whether its counts are
        for run in earlier:
            self._add_earlier(run)
        annotations = chain(self.gold, *(each.predicted for each in self.answers.values()))
        named = filter(None, [metric.partition("/")[2]])
        labels = chain(self.spec.labels_in(annotations), named)
        self.scorer: Scorer = StoredScorer(metric) if self.is_stored else self.spec.scorer(labels)
        if self.rows and metric not in self.scorer.names:
            raise UserError(
                f"Models cannot be compared by {metric}. Give --metric {self.scorer.names[0]}."
            )
        self._counts: dict[str, sparse.csr_array] = {}
        self._constants: dict[bytes, dict[str, np.ndarray]] = {}  # by rows
        self._places: dict[tuple[str, ...], np.ndarray] = {}

    @property
    def leaks(self) -> bool:
        return self.split == "test" and 0 < len(self.unseen) < len(self.rows)

    @property
    def is_fair(self) -> bool:
        """Whether some rows were neither trained on nor used to choose epochs and settings."""
        return self.split == "test" and len(self.unseen) > 0

    @cached_property
    def splits(self) -> int:
        return len({split for split, _ in self.parts})

    @property
    def judged(self) -> np.ndarray:
        """The rows that a verdict rests on."""
        return self.unseen if self.leaks else self.every

    def shared(self, *groups: Group, among: np.ndarray | None = None) -> np.ndarray:
        """The rows that each of the groups has an answer for, of the judged ones by default."""
        rows = self.judged if among is None else among
        for group in groups:
            rows = rows[self._places_of(group)[0, rows] >= 0]
        return rows

    def predicted(self, group: Group) -> list[Any]:
        """Its first seed's prediction for each row; None where it lacks the fold."""
        answers = [*self._all_answers(group), None]
        return [answers[place] for place in self._places_of(group)[0]]

    def samples(self, groups: Sequence[Group], rows: np.ndarray) -> list[Sample]:
        models = []
        for group in groups:
            counts = self._counts_by_seed(group, rows)
            models.append(Seeds(counts, is_random=group.is_random or len(counts) > 1))
        # Earlier runs on one split have no folds, though their texts lie in several now.
        has_folds = any(len(set(zip(g.data_seeds, g.folds, strict=True))) > 1 for g in groups)
        folds = [self.parts[row] for row in rows] if has_folds else None
        return resample(models, self.scorer, self.metric, self.units(rows), folds)

    def units(self, rows: np.ndarray) -> list[str]:
        return [self._units[row] for row in rows]

    def totals(self, group: Group, rows: np.ndarray) -> np.ndarray:
        """The scorer's counts summed over the rows, as (seeds, columns)."""
        return np.stack([counts.sum(axis=0) for counts in self._counts_by_seed(group, rows)])

    def run_scores(self, group: Group) -> list[float]:
        """Each run's score on its own judged rows."""
        return [float(self.scorer.score(self.metric, self._run_totals(h))) for h in group.hashes]

    def collapsed(self, group: Group) -> list[str]:
        """The runs that are right no more often than a constant answer, nor in rare classes."""
        return list(filter(self._is_idle, group.hashes)) if self.by_class else []

    def _add_runs(self, runs: Iterable[ScoredRun]) -> set[int]:
        """Adds the runs' rows and answers, and returns the rows that some run has seen."""
        self.parts: list[tuple[str, int | None]] = []  # each row's split and fold
        numbers: dict[Hashable, range] = {}
        seen: set[int] = set()
        for run in sorted(runs, key=lambda run: (run.data_seed, run.fold or 0)):
            if not (rows := self._read(run)):
                continue
            if run.part not in numbers:
                numbers[run.part] = range(len(self.rows), len(self.rows) + len(rows))
                self.rows += rows
                self.parts += [run.part] * len(rows)
                with suppress(UserError):
                    self.is_dev |= (digests := run.files.digests())["dev"] == digests["test"]
            found = self._matched(rows, numbers[run.part])
            self.answers[run.hash] = self._answers(found)
            seen.update(number for number, row in found.items() if row.in_train)
        return seen

    def _add_earlier(self, run: ScoredRun) -> None:
        rows = self._read(run)
        is_alike = rows and spec_of(rows[0]) is self.spec
        found = self._matched(rows, range(len(self.rows))) if is_alike else {}
        found = {number: row for number, row in found.items() if not row.in_train}
        if self.spec.has_classes and {row.gold for row in rows}.isdisjoint(self.gold):
            found = {}  # other classes altogether
        if self.is_stored:  # its numbers cannot be worked out again for a new label
            found = {number: row for number, row in found.items() if row.gold == self.gold[number]}
        self.answers[run.hash] = self._answers(found)
        changed = [number for number, row in found.items() if row.gold != self.gold[number]]
        self.relabelled[run.hash] = np.array(changed, int)

    def _answers(self, found: dict[int, Prediction]) -> Answers:
        scored = predicted = [row.annotation for row in found.values()]
        if stored := [row.scores for row in found.values() if row.scores]:
            scored = [own.get(self.metric, x) for own, x in zip(stored, predicted, strict=True)]
        return Answers(np.fromiter(found, int), predicted, scored)

    def _read(self, run: ScoredRun) -> list[Prediction]:
        try:
            rows = run.files.predictions(self.split)
            if len(rows) != run.metrics.get(f"rows/{self.split}"):
                raise UserError(f"The predictions of {run.hash[:12]} are cut short.")
        except UserError as error:
            self.lost[run.hash] = str(error)
            return []
        return rows

    def _matched(self, rows: list[Prediction], numbers: range) -> dict[int, Prediction]:
        """For each of these numbers, the one of `rows` that has its text."""
        wanted = [self.rows[number].inputs for number in numbers]
        if wanted == (given := [row.inputs for row in rows]):
            return dict(zip(numbers, rows, strict=True))
        by_text = dict(zip(given, rows, strict=True))
        return {n: by_text[x] for n, x in zip(numbers, wanted, strict=True) if x in by_text}

    def _places_of(self, group: Group) -> np.ndarray:
        """(seeds, rows): where in the group's answers each row's is, or -1.

        A row that fewer runs were tested on than another takes those runs in turn.
        """
        if (key := tuple(group.hashes)) not in self._places:
            stacked = np.full((len(key), len(self.rows)), -1, np.int32)
            depth, start = np.zeros(len(self.rows), int), 0
            for rows in (self.answers[run].rows for run in key):
                stacked[depth[rows], rows] = np.arange(start, start := start + len(rows))
                depth[rows] += 1
            turns = np.arange(depth.max(initial=1))[:, None] % np.maximum(depth, 1)
            self._places[key] = stacked[turns, self.every]
        return self._places[key]

    def _all_answers(self, group: Group) -> list[Any]:
        return [answer for run in group.hashes for answer in self.answers[run].predicted]

    def _counts_by_seed(self, group: Group, rows: np.ndarray) -> list[sparse.csr_array]:
        places = self._places_of(group)[:, rows]
        if self.scorer.is_relative:
            gold, answers = [self.gold[row] for row in rows], self._all_answers(group)
            return [self.scorer.counts(gold, [answers[i] for i in own]) for own in places]
        answering = [run for run in group.hashes if self.answers[run].predicted]
        counts = sparse.vstack(list(map(self._counts_of, answering)), format="csr")
        return [counts[own] for own in places]

    def _counts_of(self, run: str) -> sparse.csr_array:
        if run not in self._counts:
            rows, _, scored = self.answers[run]
            self._counts[run] = self.scorer.counts([self.gold[row] for row in rows], scored)
        return self._counts[run]

    def _run_totals(self, run: str) -> np.ndarray:
        rows, predicted, _ = self.answers[run]
        kept = np.flatnonzero(self._is_judged[rows])
        if self.scorer.is_relative and len(kept):
            gold = [self.gold[row] for row in rows[kept]]
            return self.scorer.counts(gold, [predicted[i] for i in kept]).sum(axis=0)
        return self._counts_of(run)[kept].sum(axis=0)

    def _is_idle(self, run: str) -> bool:
        rows = self.answers[run].rows
        if not len(rows := rows[self._is_judged[rows]]):
            return False
        ours, constant = self.scorer.reduce(self._run_totals(run)), self._constant(rows)
        recall = (ours["recall"] - constant["recall"])[constant["rows"] > 0]
        is_no_better = ours["accuracy"] <= constant["accuracy"] < 1
        return bool(is_no_better and recall.mean() < _SOME_RECALL)

    def _constant(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The scores of always giving the commonest answer."""
        if (key := rows.tobytes()) not in self._constants:
            gold = [self.gold[row] for row in rows]
            [(commonest, _)] = Counter(gold).most_common(1)
            counts = self.scorer.counts(gold, [commonest] * len(gold))
            self._constants[key] = self.scorer.reduce(counts.sum(axis=0))
        return self._constants[key]

    @cached_property
    def _is_judged(self) -> np.ndarray:
        return np.isin(self.every, self.judged)

    @cached_property
    def _units(self) -> list[str]:
        """Each row's unit of resampling: its group, or else all the copies of its text."""
        return [row.group or row.key for row in self.rows]
