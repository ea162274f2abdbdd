"""The config groups and their options, read from the folders so that `--help` needs no Hydra."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

# These are chosen by other groups, and not by the user.
HIDDEN_GROUPS = ("by_data", "by_task", "model/base")


def project_folder(config_dir: Path | None) -> Path | None:
    """The folder of the user's own configs, if there is one."""
    folder = config_dir or Path("conf")
    return folder if folder.is_dir() else None


def config_groups(config_dir: Path | None = None) -> dict[str, list[str]]:
    """The options of each group: duibi's and the user's, without those of Hydra itself."""
    found: dict[str, set[str]] = defaultdict(set)
    for root in filter(None, [files("duibi.conf"), project_folder(config_dir)]):
        for group, option in _configs(root, ""):
            if group and group not in HIDDEN_GROUPS and group.partition("/")[0] != "hydra":
                found[group].add(option)
    return {group: sorted(found[group]) for group in sorted(found)}


def _configs(folder: Traversable, group: str) -> Iterator[tuple[str, str]]:
    for entry in folder.iterdir():
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _configs(entry, f"{group}/{entry.name}".lstrip("/"))
        elif entry.name.endswith(".yaml"):
            yield group, entry.name.removesuffix(".yaml")
