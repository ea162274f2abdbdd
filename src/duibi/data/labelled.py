"""From the `data` settings to three checked splits."""

import logging
from collections.abc import Mapping, Sized

from duibi.data.checks import check_rows, check_settings, check_splits
from duibi.data.dataset import Dataset
from duibi.data.labels import merge_spellings
from duibi.data.reading import Reading
from duibi.data.settings import SPLITS, DataSettings
from duibi.data.split_files import documents_of, given_splits, read_split
from duibi.data.splits import complete_splits, subset
from duibi.data.unlabelled import read_unlabelled

log = logging.getLogger(__name__)

_AFTER_READING = {"split", "seed", "limit", "shots", "eval_limit", "unlabelled"}


def load_splits(settings: DataSettings, cache: dict[str, Reading]) -> Dataset:
    split_by = settings.split_by
    check_settings(settings)
    documents = documents_of(settings)
    readings = _readings(settings, documents, cache)
    labels = {label for reading in readings.values() for label in reading.labels}
    given = {split: merge_spellings(r.examples, labels) for split, r in readings.items()}
    check_rows(given, readings["train"], settings)

    uncapped = complete_splits(given, settings.seed, split_by)
    splits = dict(uncapped)
    splits["train"] = subset(splits["train"], settings.seed, settings.limit, settings.shots)
    for split in ("dev", "test"):
        splits[split] = subset(splits[split], settings.seed, settings.eval_limit)
    passages = (example.text for rows in given.values() for example in rows)
    dataset = Dataset(
        settings.name,
        splits,
        readings,
        cut="as given" if len(given) == len(SPLITS) else _how_cut(readings["train"], split_by),
        annotations=settings.annotations,
        documents=sorted({*documents.values(), *passages}) if documents else [],
        unlabelled=read_unlabelled(settings, uncapped, splits["train"], readings["train"]),
    )
    check_splits(dataset, settings)
    _report(dataset)
    return dataset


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
        "types" if dataset.annotations else kind: dataset.labels,
        "documents": dataset.documents,
        "unlabelled texts": dataset.unlabelled,
    }
    counts = "".join(f"; {len(each):,} {name}" for name, each in parts.items() if each)
    log.info("%s: %s rows, %s%s", dataset.name, sizes, dataset.cut, counts)
