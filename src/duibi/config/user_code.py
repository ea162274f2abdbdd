"""The user's own classes: which files they consist of, and making them importable for a while."""

import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from modulefinder import ModuleFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from duibi.digests import digest_data
from duibi.errors import UserError
from duibi.schema.lightning import is_known
from duibi.schema.settings import Settings

_INSTALLED = ("site-packages", "dist-packages")


def targets(settings: Settings) -> list[str]:
    """Every `_target_`, however deeply nested, but for the callbacks that duibi knows."""

    def within(node: Any) -> Iterator[str]:
        if isinstance(node, dict) and "_target_" in node:
            yield str(node["_target_"])
        if isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                yield from within(child)

    config = settings.unwatched().model_dump()
    callbacks = (config.pop("callbacks") or {}).values()
    # A known callback's own arguments may name anything.
    rest = [list(part.values()) if is_known(part) else part for part in callbacks]
    return list(within([config, rest]))


def user_modules(settings: Settings) -> list[str]:
    modules = {target.rpartition(".")[0] or target for target in targets(settings)}
    if "__main__" in modules:
        raise UserError(
            "A _target_ in __main__ can be neither tracked nor sent to a worker. "
            "Put the class in a .py file in this folder."
        )
    return sorted(module for module in modules if module.partition(".")[0] != "duibi")


def sources(module: str) -> tuple[Path, set[Path]]:
    """A folder, and the files in it that importing `module` would run. None of them is run."""
    top = module.partition(".")[0]
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    place = spec and next(iter(spec.submodule_search_locations or []), spec.origin)
    if not isinstance(place, str) or not Path(place).exists():
        return Path(), set()
    root = Path(place).parent
    if root.name in _INSTALLED:  # a library: all of it, and nothing else
        return root, set(Path(place).rglob("*.py")) if Path(place).is_dir() else {Path(place)}
    finder = _Finder([str(root)], excludes=["duibi"])
    try:
        finder.import_hook(module)
    except (ImportError, SyntaxError) as error:
        raise UserError(f"The module {module} cannot be imported ({error}). Mend it.") from error
    found = (getattr(each, "__file__", None) for each in finder.modules.values())
    return root, {Path(file) for file in found if file}


def digest_module(module: str) -> dict[str, str]:
    """A digest for each of a project's files, or one for the whole of an installed library."""
    root, files = sources(module)
    digests = digest_sources(root, files)
    return {module.partition(".")[0]: digest_data(digests)} if root.name in _INSTALLED else digests


def digest_sources(root: Path, files: Iterable[Path]) -> dict[str, str]:
    # Line ends are left out: git rewrites them on Windows.
    contents = {f.relative_to(root).as_posix(): f.read_bytes().replace(b"\r", b"") for f in files}
    return {name: hashlib.sha256(code).hexdigest() for name, code in contents.items()}


class _Finder(ModuleFinder):
    def find_module(self, name: str, path: Any, parent: Any = None) -> Any:
        """Finds a module as the standard finder does, and also a folder without `__init__.py`."""
        for folder in (Path(each, name) for each in path or self.path):
            plain = folder.with_suffix(".py").exists() or (folder / "__init__.py").exists()
            if folder.is_dir() and not plain:
                return None, str(folder), ("", "", "namespace")
        return super().find_module(name, path, parent)

    def load_module(self, fqname: str, fp: Any, pathname: str, file_info: Any) -> Any:
        if file_info[2] != "namespace":
            return super().load_module(fqname, fp, pathname, file_info)
        module: Any = self.add_module(fqname)
        module.__path__ = [pathname]
        return module


@contextmanager
def project_on_path() -> Iterator[None]:
    """Lets `_target_`s name files in the current folder."""
    folder = str(Path.cwd())
    sys.path.append(folder)  # last, so that a stray file cannot hide a library
    importlib.invalidate_caches()
    try:
        yield
    finally:
        del sys.path[-1 - sys.path[::-1].index(folder)]


@contextmanager
def fresh_imports(settings: Settings) -> Iterator[None]:
    """A context in which the user's modules are imported anew, whatever a notebook has loaded."""
    found = [sources(module) for module in user_modules(settings)]
    files = {str(file) for root, files in found if root.name not in _INSTALLED for file in files}

    def take_out() -> dict[str, ModuleType]:
        loaded = list(sys.modules.items()) if files else []
        names = [
            name for name, each in loaded if getattr(each, "__dict__", {}).get("__file__") in files
        ]
        return {name: sys.modules.pop(name) for name in names if name != "__main__"}

    earlier = take_out()
    for file in files:  # Python trusts it if the size is the same and the time within a second
        with suppress(OSError):
            Path(importlib.util.cache_from_source(file)).unlink()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(earlier)
