"""What a run was made with, beside its hash: code, libraries and hardware."""

import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from duibi.digests import digest_data
from duibi.runs.settings import Runtime, Settings, flatten

# Those that take part in the arithmetic. Hydra or MLflow cannot change a weight.
_LIBRARIES = (
    "jieba",
    "numpy",
    "pytorch-lightning",
    "scipy",
    "tokenizers",
    "torch",
    "transformers",
)


class Environment(BaseModel):
    duibi: str
    code: str
    git_commit: str | None
    python: str
    platform: str
    libraries: dict[str, str]
    device: str
    device_name: str
    precision: str
    threads: int
    compile: bool = False
    processes: int = 1
    request: str  # see request_digest

    def essentials(self) -> dict[str, Any]:
        """What must be equal for a finished run to be reused."""
        return flatten(
            self.model_dump(include={"code", "libraries", "precision", "compile", "processes"})
        )


class Software:
    """The part of the environment that needs no torch. It is read once for each launch."""

    def __init__(self) -> None:
        self.libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        self._user_code = cache(_user_code)
        self._git_commit = _git_commit()

    def environment(self, settings: Settings, **hardware: Any) -> Environment:
        modules = {target.rpartition(".")[0] for target in targets(settings)}
        own = sorted(module for module in modules if module.partition(".")[0] != "duibi")
        return Environment(
            duibi=importlib.metadata.version("duibi"),
            code=digest_data([_duibi_code(), *map(self._user_code, own)]),
            git_commit=self._git_commit,
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            libraries=self.libraries,
            request=request_digest(settings.runtime),
            **hardware,
        )


def request_digest(runtime: Runtime) -> str:
    """The same request on the same machine gets the same precision, with no need to ask torch."""
    machine = [platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES")]
    return digest_data([*machine, runtime.device, runtime.precision])[:16]


def targets(settings: Settings) -> list[str]:
    """Every `_target_`, however deeply nested."""

    def within(node: Any) -> Iterable[str]:
        if isinstance(node, dict) and "_target_" in node:
            yield str(node["_target_"])
        if isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                yield from within(child)

    return list(within(settings.model_dump()))


@cache  # the code in this process does not change when its files do
def _duibi_code() -> str:
    root = Path(__file__).parents[1]
    data_only = (root / "conf", root / "experiments")  # in the package only when not editable
    return _digest_sources(root, (f for f in root.rglob("*.py") if f.parent not in data_only))


def _user_code(module: str) -> str | None:
    """Covers a module and what it imports from its own folder, without running any of them."""
    top = module.partition(".")[0]
    spec = importlib.util.find_spec(top) if top else None
    place = spec and next(iter(spec.submodule_search_locations or []), spec.origin)
    if not isinstance(place, str) or not Path(place).exists():
        return None
    root = Path(place).parent
    files = set(Path(place).rglob("*.py")) if Path(place).is_dir() else {Path(place)}
    if root.name not in ("site-packages", "dist-packages"):
        finder = ModuleFinder([str(root)], excludes=["duibi"])
        for file in files:
            finder.run_script(str(file))
        found = (getattr(each, "__file__", None) for each in finder.modules.values())
        files |= {Path(file) for file in found if file}
    return _digest_sources(root, files)


def _digest_sources(root: Path, files: Iterable[Path]) -> str:
    # Line ends are left out: git rewrites them on Windows.
    contents = {f.relative_to(root).as_posix(): f.read_bytes().replace(b"\r", b"") for f in files}
    return digest_data({name: hashlib.sha256(code).hexdigest() for name, code in contents.items()})


def _git_commit() -> str | None:
    """Of the folder that the run was launched from."""
    if git := shutil.which("git"):
        found = subprocess.run([git, "rev-parse", "HEAD"], capture_output=True, encoding="utf-8")
        return found.stdout.strip() if found.returncode == 0 else None
    return None
