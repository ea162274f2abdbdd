"""Examples, and how they get from a file or a public source into splits."""

from duibi.data.checkpoints import Checkpoint, fetch_checkpoint
from duibi.data.dataset import Dataset, DataSettings, load_dataset
from duibi.data.example import Example, labels_of, repeat_key
from duibi.data.reading import Columns, read_texts

__all__ = [
    "Checkpoint",
    "Columns",
    "DataSettings",
    "Dataset",
    "Example",
    "fetch_checkpoint",
    "labels_of",
    "load_dataset",
    "read_texts",
    "repeat_key",
]
