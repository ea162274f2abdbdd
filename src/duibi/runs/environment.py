"""What a run was made with, beside its hash: code, libraries and hardware."""

import hashlib
import importlib.metadata
import platform
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from duibi.digests import digest_data
from duibi.runs.config.plan import Job
from duibi.runs.config.settings import flatten
from duibi.runs.config.user_code import sources, user_modules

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
    request: str  # a digest of the machine, and of the runtime settings as given

    def essentials(self) -> dict[str, Any]:
        """What must be equal for a finished run to be reused."""
        return flatten(
            self.model_dump(include={"code", "libraries", "precision", "compile", "processes"})
        )


class Software:
    """The part of the environment that needs no torch. It is read once for each launch."""

    def __init__(self) -> None:
        self.libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        self.version, self.git_commit = importlib.metadata.version("duibi"), _git_commit()
        self.code = _duibi_code()
        self._user_code: dict[str, str] = {}

    def environment(self, job: Job, **hardware: Any) -> Environment:
        return Environment(
            duibi=self.version,
            code=self.code_digest(job),
            git_commit=self.git_commit,
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            libraries=self.libraries,
            request=job.request,
            **hardware,
        )

    def code_digest(self, job: Job) -> str:
        return digest_data([self.code, *map(self._digest_module, user_modules(job.settings))])

    def _digest_module(self, module: str) -> str:
        if module not in self._user_code:
            self._user_code[module] = _digest_sources(*sources(module))
        return self._user_code[module]


@cache  # the code in this process does not change when its files do
def _duibi_code() -> str:
    root = Path(__file__).parents[1]
    data_only = (root / "conf", root / "experiments")  # in the package only when not editable
    return _digest_sources(root, (f for f in root.rglob("*.py") if f.parent not in data_only))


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
