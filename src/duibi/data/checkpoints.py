"""Pretrained models: found in a folder or the Hub's cache, and downloaded only when absent."""

import json
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from duibi.digests import digest_data, digest_file
from duibi.errors import UserError, first_line

log = logging.getLogger(__name__)

_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_OTHERS = (
    *("config.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("added_tokens.json", "merges.txt"),
)
_WEIGHTS = (  # in transformers' order of preference
    *("model.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model.bin.index.json"),
)
_COMMIT = re.compile(r"[0-9a-f]{40}")
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A transformers folder. With `architecture_only`, the weights come from somewhere else."""

    folder: Path
    revision: str | None = None
    architecture_only: bool = False

    @property
    def weight_files(self) -> list[Path]:
        return [self.folder / name for name in _weights(self.folder) if not name.endswith(".json")]

    @cached_property
    def digest(self) -> str:
        """A digest of the files that training reads, wherever the folder lies."""
        names = _small_files(_names(self.folder)) + _weights(self.folder)
        return digest_data({name: digest_file(self.folder / name) for name in names})


def fetch_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith(".") or name.count("/") > 1 or folder.exists():
            raise UserError(
                f"model.pretrained={name} is not a folder. "
                "Give the folder that holds config.json, or a name on the Hugging Face Hub."
            )
        folder = _cached(name, revision) or _download(name, revision)
        revision = folder.name
    if lacking := _lacking(folder):
        raise UserError(
            f"model.pretrained={name} has no {lacking} in {folder}. "
            "Give a folder as transformers' save_pretrained writes it, tokenizer included."
        )
    return Checkpoint(folder, revision)


def is_at_hand(hub_name: str) -> bool:
    return _cached(hub_name, None) is not None


def _names(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if path.is_file()]


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatch(name, pattern) for pattern in patterns))


def _small_files(names: Iterable[str]) -> list[str]:
    return _matching((name for name in names if "/" not in name), _VOCABULARIES + _OTHERS)


def _weights(folder: Path) -> list[str]:
    """The names of the weight files, present or not: one, or an index and its shards."""
    for name in (name for name in _WEIGHTS if (folder / name).is_file()):
        return [name, *_shards(folder / name)]
    return []


def _shards(index: Path) -> list[str]:
    try:
        listed = json.loads(index.read_bytes())["weight_map"] if index.suffix == ".json" else {}
        if all(Path(name).name == name for name in listed.values()):
            return sorted(set(listed.values()))
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        pass
    raise UserError(f"model.pretrained: {index} is damaged. Delete it, and fetch the model again.")


def _lacking(folder: Path) -> str | None:
    names, weights = _names(folder), _weights(folder)
    has_shards = _matching(names, ["*-of-*.safetensors", "*-of-*.bin"])
    present = {
        "config.json": "config.json" in names,
        "tokenizer.json or vocab.txt": _matching(names, _VOCABULARIES),
        "index of its shards" if has_shards else "model.safetensors or pytorch_model.bin": weights,
        **{name: name in names for name in weights},
    }
    return next((what for what, found in present.items() if not found), None)


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError as error:
        raise UserError(f"model.pretrained={name} is neither a folder nor a Hub name.") from error
    if isinstance(config, str) and not _lacking(Path(config).parent):
        return Path(config).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import HfApi, hf_hub_download

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(name, file, revision=revision))

    hub, pin = HfApi(), f" at model.revision={revision}" if revision else ""
    try:
        about = hub.model_info(name, revision=revision, timeout=_TIMEOUT_SECONDS)
        if revision and _COMMIT.fullmatch(revision) and about.sha != revision:
            raise ValueError(f"it serves the revision {about.sha}")
        log.info("Downloading %s from %s", name, hub.endpoint)
        # One by one and the weights last: a cached folder that has its weights is complete.
        listing = [file.rfilename for file in about.siblings or []]
        files = _small_files(listing) + [file for file in _WEIGHTS if file in listing][:1]
        paths = list(map(fetch, files or ["config.json"]))
        paths += map(fetch, _shards(paths[-1]) if paths[-1].name in _WEIGHTS else [])
        if len({path.parent for path in paths}) > 1:
            raise ValueError("it was updated during the download, so try again")
    except Exception as error:  # the Hub client lets its HTTP library's own errors through
        reason = first_line(error)
        raise UserError(
            f"model.pretrained={name} is not a folder, and could not be downloaded from "
            f"{hub.endpoint}/{name}{pin} ({reason}). Check the name, set HF_ENDPOINT to a mirror, "
            "or put its config, tokenizer and weights in a folder and give model.pretrained=FOLDER."
        ) from error
    return paths[0].parent
