from duibi.data.dataset import Dataset
from duibi.data.labelled import load_splits
from duibi.data.pretraining import load_corpus
from duibi.data.reading import Reading
from duibi.data.settings import DataSettings


def load_dataset(settings: DataSettings, cache: dict[str, Reading] | None = None) -> Dataset:
    """`cache` lets the datasets of one sweep share the reading of a file."""
    load = load_corpus if settings.annotations == "raw" else load_splits
    return load(settings, {} if cache is None else cache)
