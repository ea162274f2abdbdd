from duibi.data.dataset import Dataset
from duibi.data.labelled import Cache, load_splits
from duibi.data.pretraining import load_corpus
from duibi.data.settings import DataSettings


def load_dataset(settings: DataSettings, cache: Cache | None = None) -> Dataset:
    """Reads the data and cuts its splits. With `cache`, a sweep's datasets share that work."""
    load = load_corpus if settings.spec.reads_corpus else load_splits
    return load(settings, cache or Cache())
