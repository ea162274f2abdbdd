"""Pretrained models: found in a folder or the Hub's cache, and downloaded only when absent."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from duibi.digests import digest_data, digest_file
from duibi.errors import UserError, first_line

log = logging.getLogger(__name__)

_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_SETTINGS = ("config.json", "tokenizer_config.json", "special_tokens_map.json")
_EXTRAS = ("added_tokens.json", "merges.txt")
_WEIGHT_FORMATS = (  # in transformers' order of preference
    ("model.safetensors",),
    ("model-*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model.bin",),
    ("pytorch_model-*.bin", "pytorch_model.bin.index.json"),
)
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A transformers folder. With `architecture_only`, the weights come from somewhere else."""

    folder: Path
    revision: str | None = None
    architecture_only: bool = False

    @property
    def weight_files(self) -> list[Path]:
        names = _weights([path.name for path in self.folder.iterdir()])
        return [self.folder / name for name in names if not name.endswith(".json")]

    @cached_property
    def digest(self) -> str:
        """Covers what training reads, wherever the folder lies and whatever else it holds."""
        names = _needed(path.name for path in self.folder.iterdir())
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


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatch(name, pattern) for pattern in patterns))


def _weights(names: list[str]) -> list[str]:
    return next(filter(None, (_matching(names, patterns) for patterns in _WEIGHT_FORMATS)), [])


def _needed(names: Iterable[str]) -> list[str]:
    top_level = [name for name in names if "/" not in name]
    return _matching(top_level, _VOCABULARIES + _SETTINGS + _EXTRAS) + _weights(top_level)


def _lacking(folder: Path) -> str | None:
    names = [path.name for path in folder.iterdir() if path.is_file()]
    present = {
        "config.json": "config.json" in names,
        "tokenizer.json or vocab.txt": _matching(names, _VOCABULARIES),
        "model.safetensors or pytorch_model.bin": _weights(names),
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

    hub = HfApi()
    try:
        listing = hub.model_info(name, revision=revision, timeout=_TIMEOUT_SECONDS).siblings or []
        log.info("Downloading %s from %s", name, hub.endpoint)
        # One by one and the weights last: a cached folder that has its weights is complete.
        files = _needed(file.rfilename for file in listing) or ["config.json"]
        paths = [hf_hub_download(name, file, revision=revision) for file in files]
    except Exception as error:  # the Hub client lets its HTTP library's own errors through
        reason = first_line(error)
        raise UserError(
            f"model.pretrained={name} is not a folder, and could not be downloaded from "
            f"{hub.endpoint}/{name} ({reason}). Check the name, set HF_ENDPOINT to a mirror, or "
            "put its config, tokenizer and weights in a folder and give model.pretrained=FOLDER."
        ) from error
    return Path(paths[0]).parent
