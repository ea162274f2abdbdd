"""The end of `duibi train --help`: the config groups and the main settings."""

import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path

from duibi.config.groups import config_groups

MAIN_SETTINGS = {
    "data.train": "your labelled file; dev and test rows are cut from it",
    "data.dev": "a file of dev rows, if you have one",
    "data.test": "a file of test rows, if you have one",
    "data.text": "the column of the texts, where it is not found without help",
    "data.label": "the column of the labels, likewise",
    "data.limit": "the most training rows to use",
    "data.folds": "the number of folds, for cross-validation",
    "name": "the MLflow experiment; by default the dataset's name",
    "metric": "the dev score that picks the best epoch",
    "seed": "the seed of the training; data.seed is that of the splits",
    "lr": "the learning rate",
    "warmup": "the warm-up: below 1 a share of the steps, otherwise steps",
    "batch_size": "the rows in a batch",
    "accumulate": "the batches in an optimizer step",
    "epochs": "the number of epochs, which Lightning calls max_epochs",
    "max_len": "the most tokens of a text, or auto",
    "model.pretrained": "a name on the Hugging Face Hub, a folder, or a pre-training's hash",
    "runtime.devices": "auto, cpu, mps, or the numbers of GPUs",
    "runtime.precision": "auto, bf16, fp16 or fp32",
}
_MORE = """\
every setting of a model:  duibi train model=bert --cfg job
tab completion:            eval "$(duibi train -sc install=bash)"
"""


def train_help(config_dir: Path | None) -> str:
    groups = {group: ", ".join(options) for group, options in config_groups(config_dir).items()}
    return "\n".join(
        [
            _section("config groups (choose with GROUP=OPTION, as in model=lstm):", groups),
            _section("main settings (set with KEY=VALUE, as in lr=1e-3):", MAIN_SETTINGS),
            _MORE,
        ]
    )


def _section(title: str, entries: Mapping[str, str]) -> str:
    width, indent = max(shutil.get_terminal_size().columns - 2, 60), " " * 24
    lines = (
        textwrap.fill(text, width, initial_indent=f"  {name:<21} ", subsequent_indent=indent)
        for name, text in entries.items()
    )
    return "\n".join([title, *lines, ""])
