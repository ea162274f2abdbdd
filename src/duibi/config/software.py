"""Finds the versions of the code and the libraries that a run is made with."""

import importlib.metadata
import platform
import shutil
import subprocess
from functools import cache
from typing import Any

from duibi.config.code_digest import digest_code
from duibi.config.user_code import digest_module, user_modules
from duibi.schema.environment import Environment
from duibi.schema.job import Job
from duibi.schema.settings import Settings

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


class Software:
    """The part of the environment that needs no torch. Each file is read once for a launch."""

    def __init__(self) -> None:
        self.libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
        self.version, self.git_commit = importlib.metadata.version("duibi"), _git_commit()
        self.code = _duibi_code()
        self._digests = cache(digest_module)

    def environment(self, job: Job, **hardware: Any) -> Environment:
        return Environment(
            duibi=self.version,
            code=self.code,
            user_code=self.user_code(job.settings),
            git_commit=self.git_commit,
            python=platform.python_version(),
            platform=f"{platform.system()} {platform.machine()}",
            libraries=self.libraries | _optional_libraries(job.settings),
            request=job.request,
            **hardware,
        )

    def user_code(self, settings: Settings) -> dict[str, str]:
        return {k: v for module in user_modules(settings) for k, v in self._digests(module).items()}


def _optional_libraries(settings: Settings) -> dict[str, str]:
    used = {
        "opencc": settings.clean.simplified,
        "rjieba": settings.model.word_options.get("segmenter") == "rjieba",
    }
    return {name: importlib.metadata.version(name) for name, is_used in used.items() if is_used}


@cache  # the code in this process does not change when its files do
def _duibi_code() -> str:
    return digest_code()


def _git_commit() -> str | None:
    """The git commit of the folder that the run was launched from."""
    if git := shutil.which("git"):
        found = subprocess.run([git, "rev-parse", "HEAD"], capture_output=True, encoding="utf-8")
        return found.stdout.strip() if found.returncode == 0 else None
    return None
