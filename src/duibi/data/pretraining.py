"""What pre-training reads: raw text, or the training texts of a dataset, and never its others."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from duibi.data.columns import Columns
from duibi.data.dataset import Dataset, Leak
from duibi.data.example import Example, fingerprints, repeat_key
from duibi.data.formats import Expected
from duibi.data.labelled import Cache, load_splits
from duibi.data.raw import Documents, RawFile, as_document
from duibi.data.reading import Reading
from duibi.data.settings import DataSettings
from duibi.data.task_specs import SPECS
from duibi.digests import digest_data
from duibi.errors import UserError, blaming
from duibi.wording import counted

log = logging.getLogger(__name__)

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.03, 1000  # for dev, and again for test
_SAMPLE = 20_000


@dataclass(frozen=True)
class RawDataset(Dataset):
    @cached_property
    def labels(self) -> list[str]:
        return []

    @cached_property
    def leaks(self) -> dict[str, list[Leak | None]]:
        return {split: [None] * self.rows[split] for split in ("dev", "test")}

    @cached_property
    def test_groups(self) -> list[str | None]:
        return [None] * self.rows["test"]

    @cached_property
    def trained_on(self) -> np.ndarray:
        """A fingerprint of each training document, and of each of its lines."""
        texts = (t for e in self.splits["train"] for t in {e.text, *e.text.split("\n")})
        return np.unique(fingerprints(map(repeat_key, texts)))

    @property
    def is_multi_label(self) -> bool:
        return False

    def sample(self) -> Dataset:
        splits = {split: rows[:_SAMPLE] for split, rows in self.splits.items()}
        return Dataset(self.name, splits, self.readings, self.cut, self.annotations)


def load_corpus(settings: DataSettings, cache: Cache) -> Dataset:
    files = {
        split: RawFile(path, settings.origin(split), replace(settings.expected(split), split="new"))
        for split, path in settings.files.items()
    }
    if (public := settings.public) and settings.read_as == "raw" and "train" not in files:
        with blaming(origin := f"data={public.name}"):
            own = RawFile(public.path("train"), origin, Expected("new", wanted=settings.columns))
        files = {"train": own} | files
    if (task := _task_of(settings, files.get("train"))) == "raw":
        if settings.folds or settings.fold is not None:
            raise UserError("Folds are for labelled rows, and this is raw text. Remove data.folds.")
        readings = {s: Reading(f, Columns(settings.text or 0)) for s, f in files.items()}  # type: ignore[arg-type]
        given = {s: list(map(as_document, file)) for s, file in files.items() if s != "train"}
        source: Iterable[Example] = files["train"]
        barred, limit = [e for rows in given.values() for e in rows], settings.limit
        folds = None
    else:
        dataset = _labelled(settings, task, cache)
        readings, given, limit = dict(dataset.readings), {}, settings.limit
        folds = dataset.folds and replace(
            dataset.folds,
            trained_on=digest_data([dataset.folds.trained_on, limit, settings.eval_limit]),
        )
        source = list(dict.fromkeys(_texts(dataset.splits["train"])))
        barred = _texts([*dataset.splits["dev"], *dataset.splits["test"]])
    keys = fingerprints(example.key for example in source)
    free = np.setdiff1d(keys, fingerprints(example.key for example in barred))
    free = free[np.argsort(_drawn(free, settings.seed), kind="stable")]
    missing = [split for split in ("dev", "test") if split not in given]
    size = min(max(round(_HELD_OUT_SHARE * len(free)), min(4, len(free) // 3)), _MOST_HELD_OUT)
    if len(free) <= len(missing):
        raise UserError(
            f"{settings.name} has {counted(len(free), 'different document')}, too few to train on "
            "and to hold some out. Put a blank line between documents, or one on each line."
        )
    splits = {split: rows[: settings.eval_limit] for split, rows in given.items()}
    for split in missing:
        held, free = free[:size][: settings.eval_limit], free[size:]
        splits[split] = list(map(as_document, compress(source, _firsts(keys, held))))
    train = Documents(source, np.isin(keys, free[:limit]))
    cut = "cut at random" if task == "raw" else "cut at random from the training texts"
    corpus = RawDataset(
        settings.name,
        {"train": train, "dev": splits["dev"], "test": splits["test"]},
        readings,
        cut if missing else "as given",
        "raw",
        folds=folds,
    )
    sizes = ", ".join(f"{count:,} {split}" for split, count in corpus.rows.items())
    log.info("%s: %s documents to pre-train with, %s", corpus.name, sizes, corpus.cut)
    return corpus


def _task_of(settings: DataSettings, train: RawFile | None) -> str:
    if settings.read_as and (train or settings.read_as != "raw"):
        return settings.read_as
    if settings.target is not None:
        return "generate"
    return "classify" if settings.label is not None or not train or train.has_labels() else "raw"


def _labelled(settings: DataSettings, task: str, cache: Cache) -> Dataset:
    """The splits as `task` cuts them, uncapped: rows beyond a cap are still fit to learn from."""
    [annotations] = (spec.annotations for spec in SPECS.values() if spec.name == task)
    changes = {"annotations": annotations, "limit": None, "shots": None}
    try:
        dataset = load_splits(settings.model_copy(update=changes | {"eval_limit": None}), cache)
        if task == "classify" and np.median([len(e.text) for e in dataset.splits["train"]]) < 2:
            raise UserError(f"{settings.name} has a single character on most rows.")
    except UserError as error:
        if not settings.train:
            raise
        raise UserError(
            f"{error} It was read as for task={task}, to keep that task's dev and test rows out. "
            "Name another task with data.read_as, or for text without labels data.read_as=raw."
        ) from error
    return dataset


def _texts(rows: Iterable[Example]) -> list[Example]:
    return [Example(text, line=row.line) for row in rows for text in row.texts]


def _drawn(keys: np.ndarray, seed: int) -> np.ndarray:
    """An order that depends on no library's generator."""
    return keys * np.uint64(int(digest_data(seed)[:16], 16) | 1)


def _firsts(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Marks the first document with each of the wanted keys."""
    places = np.flatnonzero(np.isin(keys, wanted))
    marks = np.zeros(len(keys), dtype=bool)
    marks[places[np.unique(keys[places], return_index=True)[1]]] = True
    return marks
