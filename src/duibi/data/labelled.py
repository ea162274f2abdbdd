"""From the `data` settings to three checked splits."""

import gc
import logging
from collections.abc import Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field

from duibi.data.checks import check_folds, check_settings, check_splits
from duibi.data.cutting import Cut
from duibi.data.dataset import Dataset
from duibi.data.example import digest_examples
from duibi.data.labels import merge_spellings
from duibi.data.reading import Reading
from duibi.data.settings import SPLITS, DataSettings
from duibi.data.split_files import documents_of, given_splits, read_split
from duibi.data.splits import subset
from duibi.data.unlabelled import new_texts, read_unlabelled
from duibi.errors import blaming

log = logging.getLogger(__name__)

_AFTER_CUTTING = {"folds", "fold", "limit", "shots", "eval_limit", "unlabelled"}
_AFTER_READING = {"split", "near_copies", "seed", *_AFTER_CUTTING}
_ENOUGH_TEST_ROWS = 1000  # for one split to do without folds


@dataclass(frozen=True)
class Cache:
    """What the datasets of one sweep share, by the settings that it depends on."""

    readings: dict[str, Reading] = field(default_factory=dict)
    cuts: dict[str, Cut] = field(default_factory=dict)


def load_splits(settings: DataSettings, cache: Cache) -> Dataset:
    documents, readings, cut = _read_and_cut(settings, cache)
    read, folds = read_unlabelled(settings, readings["train"]), None
    if count := settings.folds:
        check_folds(cut.folds(count), settings)
        folds = cut.describe_folds(settings, count, settings.unlabelled and digest_examples(read))
    uncapped = cut.splits(count, settings.fold or 0)
    splits = dict(uncapped)
    splits["train"] = subset(splits["train"], settings.seed, settings.limit, settings.shots)
    for split in ("dev", "test"):
        splits[split] = subset(splits[split], settings.seed, settings.eval_limit)
    passages = (example.text for rows in cut.given.values() for example in rows)
    how = "as given" if len(readings) == len(SPLITS) else _how_cut(readings["train"], cut.by)
    dataset = Dataset(
        settings.name,
        splits,
        readings,
        cut=f"{how} into {count} folds" if count else how,
        annotations=settings.annotations,
        documents=sorted({*documents.values(), *passages}) if documents else [],
        unlabelled=new_texts(settings, read, uncapped, splits["train"]),
        folds=folds,
        copies=cut.copies,
    )
    check_splits(dataset, settings)
    _report(dataset)
    return dataset


def wants_folds(settings: DataSettings, count: int, cache: Cache) -> bool:
    """Whether duibi would cut too few test rows, and could deal `count` folds in their place."""
    if settings.spec.reads_corpus or settings.split_by == "time":
        return False
    if "test" in given_splits(settings):
        return False
    *_, cut = _read_and_cut(settings, cache)
    rows = min(len(cut.splits()["test"]), settings.eval_limit or _ENOUGH_TEST_ROWS)
    return rows < _ENOUGH_TEST_ROWS and len(set(cut.folds(count)) - {None}) == count


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pauses garbage collection: rows form no cycles, and searching millions of them is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def _read_and_cut(
    settings: DataSettings, cache: Cache
) -> tuple[dict[str, str], dict[str, Reading], Cut]:
    """The documents, the given files, and how they are cut."""
    split_by = settings.split_by
    check_settings(settings)
    documents = documents_of(settings)
    readings = _readings(settings, documents, cache.readings)
    if (key := settings.model_dump_json(exclude=_AFTER_CUTTING)) not in cache.cuts:
        labels = {label for reading in readings.values() for label in reading.labels}
        given = {split: merge_spellings(r.examples, labels) for split, r in readings.items()}
        with blaming(settings.origin("train")):
            settings.spec.check(given, readings["train"].columns)
        cache.cuts[key] = Cut(given, split_by, settings.seed, bool(settings.near_copies))
    return documents, readings, cache.cuts[key]


def _readings(
    settings: DataSettings, documents: Mapping[str, str], cache: dict[str, Reading]
) -> dict[str, Reading]:
    source, readings = settings.model_dump_json(exclude=_AFTER_READING), dict[str, Reading]()
    for split in given_splits(settings):
        if (key := f"{split} {source}") not in cache:
            cache[key] = read_split(settings, split, readings.get("train"), documents)
        readings[split] = cache[key]
    return readings


def _how_cut(train: Reading, split_by: str) -> str:
    if split_by == "random" or (split_by == "group" and not any(e.group for e in train.examples)):
        return "cut at random"
    column = getattr(train.columns, split_by)
    return f"cut by {split_by} ({'passage' if column is None else column})"


def _report(dataset: Dataset) -> None:
    sizes = ", ".join(f"{count:,} {split}" for split, count in dataset.rows.items())
    kind = "labels, several to a row" if dataset.is_multi_label else "classes"
    parts: dict[str, Sized] = {
        kind if dataset.spec.has_classes else "types": dataset.labels,
        "documents": dataset.documents,
        "unlabelled texts": dataset.unlabelled,
    }
    counts = "".join(f"; {len(each):,} {name}" for name, each in parts.items() if each)
    fold = f", fold {dataset.folds.index}" if dataset.folds else ""
    log.info("%s%s: %s rows, %s%s", dataset.name, fold, sizes, dataset.cut, counts)
