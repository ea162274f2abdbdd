"""Examples, and how they get from a file or a public source into splits."""

from duibi.data.checkpoints import Checkpoint, fetch_checkpoint, is_at_hand
from duibi.data.columns import Columns
from duibi.data.dataset import Dataset
from duibi.data.example import (
    ANSWER,
    Annotation,
    Example,
    Span,
    annotations_of,
    fingerprints,
    in_chunks,
    labels_of,
    repeat_key,
)
from duibi.data.inputs import Inputs
from duibi.data.loading import load_dataset
from duibi.data.settings import DataSettings
from duibi.data.splits import strata_of, subset
from duibi.data.spreadsheets import as_spreadsheet_text
from duibi.data.task_specs import SPECS, Annotations, TaskSpec, spec_of, tasks_that
from duibi.label import Label, each_of, label_text

__all__ = [
    "ANSWER",
    "SPECS",
    "Annotation",
    "Annotations",
    "Checkpoint",
    "Columns",
    "DataSettings",
    "Dataset",
    "Example",
    "Inputs",
    "Label",
    "Span",
    "TaskSpec",
    "annotations_of",
    "as_spreadsheet_text",
    "each_of",
    "fetch_checkpoint",
    "fingerprints",
    "in_chunks",
    "is_at_hand",
    "label_text",
    "labels_of",
    "load_dataset",
    "repeat_key",
    "spec_of",
    "strata_of",
    "subset",
    "tasks_that",
]
