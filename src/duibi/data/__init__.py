"""Examples, and how they get from a file or a public source into splits."""

from duibi.data.checkpoints import Checkpoint, fetch_checkpoint, is_at_hand
from duibi.data.columns import Columns
from duibi.data.dataset import Dataset, load_dataset
from duibi.data.example import Example, Label, each_of, label_text, labels_of, repeat_key
from duibi.data.inputs import Inputs
from duibi.data.settings import DataSettings
from duibi.data.spreadsheets import as_spreadsheet_text

__all__ = [
    "Checkpoint",
    "Columns",
    "DataSettings",
    "Dataset",
    "Example",
    "Inputs",
    "Label",
    "as_spreadsheet_text",
    "each_of",
    "fetch_checkpoint",
    "is_at_hand",
    "label_text",
    "labels_of",
    "load_dataset",
    "repeat_key",
]
