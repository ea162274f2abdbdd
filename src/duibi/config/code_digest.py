"""A digest of the code in duibi that can change a run's weights, predictions or scores."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeGuard, cast

import platformdirs

from duibi.config.user_code import digest_sources
from duibi.digests import digest_data, digest_file
from duibi.files import replacing

PACKAGE = Path(__file__).parents[1]

# The readers and the settings are not here, since all that they produce is in the hash.
# A test fails if one of these files imports a module that nobody has judged.
_INCLUDED = (
    *("encoders", "layers", "losses", "metrics", "tasks", "text", "training"),
    *("data/checkpoints.py", "data/example.py", "data/markup.py", "data/pretraining.py"),
    *("data/clusters.py", "data/dataset.py", "data/minhash.py", "data/near_copies.py"),
    *("data/formats/source.py", "data/raw.py", "data/splits.py"),
    *("digests.py", "label.py", "words/vector_file.py"),
    *("config/instantiate.py", "launch/artifacts.py", "launch/ddp.py", "launch/session.py"),
    *("config/trainer_options.py", "launch/teacher.py"),
)
# These measure costs, word a warning, or work on a model that is already stored.
_EXCLUDED = (
    *("training/kernels.py", "training/latents.py", "training/memory.py"),
    *("training/onnx_graph.py", "training/onnx_model.py", "training/stock.py"),
)
_FOR_MESSAGES = ("duibi.errors", "duibi.wording")
_LOG_LEVELS = ("debug", "info", "warning", "error", "log")
# Calling these within a message has no effect that outlives it.
_PURE = {
    *("abs", "len", "max", "min", "repr", "round", "sorted", "str", "sum", "type", "join", "get"),
    *("counted", "first_line", "listed", "percent", "roughly", "shorten", "suggest"),
}


def result_files(package: Path = PACKAGE) -> list[Path]:
    places = [package / name for name in _INCLUDED]
    files = {file for place in places for file in [place, *place.rglob("*")]}
    files -= {package / name for name in _EXCLUDED}
    return sorted(file for file in files if file.suffix in (".py", ".pyi") and file.exists())


def digest_code(package: Path = PACKAGE) -> str:
    """The digest of the files that can change a result.

    Parsing takes a while, so the answer for these very bytes is kept in the user's cache.
    """
    files = result_files(package)
    key = digest_data([digest_sources(package, files), digest_file(Path(__file__)), sys.version])
    cached = platformdirs.user_cache_path("duibi") / "code" / key
    with suppress(OSError, ValueError):
        if len(digest := cached.read_text("ascii")) == len(key):
            return digest
    names = (file.relative_to(package).as_posix() for file in files)
    digest = digest_data({name: logic_of((package / name).read_bytes()) for name in names})
    with suppress(OSError), replacing(cached) as file:
        file.write_text(digest, "ascii")
    return digest


def logic_of(source: str | bytes) -> str:
    """A module without its layout, comments, docstrings, signatures' types and messages."""
    return ast.unparse(_Logic().visit(ast.parse(source)))


class _Logic(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.AST:
        self.generic_visit(node)
        _blank_unread(node, [each for each in node.body if _variable(each).startswith("_")])
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        self.generic_visit(node)
        inner = list(ast.walk(node))
        if not any(isinstance(each, ast.Global | ast.Nonlocal | ast.ClassDef) for each in inner):
            _blank_unread(node, [each for each in inner if _variable(each)])
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module in _FOR_MESSAGES else node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        is_for_types = getattr(node.test, "id", None) == "TYPE_CHECKING" and not node.orelse
        return None if is_for_types else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(self.visit(node.test), None)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_note = _is_log(node.value) and not any(_effects(node.value))
        return None if is_note or isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        match node.exc:
            case ast.Call(func=ast.Name(id=name)) if name.endswith("Error"):
                node.exc = ast.Call(node.exc.func, list(_effects(node.exc)), [])
                return node
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _is_log(node) or getattr(node.func, "id", None) == "UserError":
            return ast.Call(node.func, list(_effects(node)), [])
        return self.generic_visit(node)


def _is_log(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="log"), attr=method)):
            return method in _LOG_LEVELS
    return False


def _effects(message: ast.AST) -> Iterator[ast.expr]:
    """The assignments and calls within a message, which may do more than word it."""
    for node in ast.iter_child_nodes(message):
        if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom) or _is_impure(node):
            yield cast(ast.expr, node)
        else:
            yield from _effects(node)


def _is_impure(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    return getattr(node.func, "id", getattr(node.func, "attr", None)) not in _PURE


def _blank_unread(scope: ast.AST, assignments: list[ast.AST]) -> None:
    """Takes the phrases out of variables that nothing reads, once the messages are gone."""
    if not any(_is_phrase(node) for each in assignments for node in ast.walk(each)):
        return
    left, reads = assignments, _reads(scope)
    while unread := [node for node in left if not reads[_variable(node)]]:
        left = [node for node in left if node not in unread]
        for assignment in (node for node in unread if not any(_effects(node))):
            reads -= _reads(assignment)
            for phrase in filter(_is_phrase, ast.walk(assignment)):
                phrase.value = " "


def _is_phrase(node: ast.AST) -> TypeGuard[ast.Constant]:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value


def _variable(node: ast.AST) -> str:
    """The one variable that a statement assigns to, or else an empty name."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def _reads(tree: ast.AST) -> Counter[str]:
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return Counter(node.id for node in names if isinstance(node.ctx, ast.Load))
