from duibi.data.dataset import Dataset
from duibi.data.labelled import Cache, load_splits
from duibi.data.pretraining import load_corpus
from duibi.data.settings import DataSettings


def load_dataset(settings: DataSettings, cache: Cache | None = None) -> Dataset:
    """`cache` lets the datasets of one sweep share the reading and the cutting of a file."""
    load = load_corpus if settings.annotations == "raw" else load_splits
    return load(settings, cache or Cache())
