"""Examples, and how they get from a file or a public source into splits."""

from duibi.data.checkpoints import Checkpoint, fetch_checkpoint, is_at_hand
from duibi.data.dataset import Dataset, DataSettings, load_dataset
from duibi.data.example import Example, labels_of, repeat_key
from duibi.data.reading import Columns, read_texts
from duibi.data.spreadsheets import as_spreadsheet_text

__all__ = [
    "Checkpoint",
    "Columns",
    "DataSettings",
    "Dataset",
    "Example",
    "as_spreadsheet_text",
    "fetch_checkpoint",
    "is_at_hand",
    "labels_of",
    "load_dataset",
    "read_texts",
    "repeat_key",
]
