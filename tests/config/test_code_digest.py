"""Which edits to duibi make stored runs train again."""

import ast
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from duibi.config import code_digest
from duibi.config.code_digest import PACKAGE, digest_code, logic_of, result_files

# What the digested files may import without its being digested too.
WITHOUT_EFFECT = {
    "all that it produces is in the hash": """
        data.columns data.folds data.formats data.formats.objects data.formats.table
        data.formats.text data.inputs data.labelled data.layouts data.reading data.settings
        data.sheet data.task_specs
        schema.job schema.lightning schema.settings schema.source_run""",
    "it only words, refuses or draws": """
        analysis analysis.confusion data.limits errors schema.checked training.kernels wording""",
    "it measures or reports": """
        clock config.software launch.estimates launch.needs launch.progress schema.environment
        training.memory""",
    "it finds, carries or stores what others compute": """
        checksums config.hydra_adapter config.overrides config.user_code files imports
        launch.process schema.record
        schema.saved_model""",
}


def imports_of(file):
    """Each module of duibi that it takes something from, and the name that it takes."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((each.name, None) for each in node.names if each.name.startswith("duibi."))
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("duibi"):
            yield from ((node.module, each.name) for each in node.names)


def home_of(module, name):
    """The module that defines a name, which a package may only pass on."""
    if name is None or not hasattr(package := import_module(module), "__path__"):
        return module
    if find_spec(f"{module}.{name}"):
        return f"{module}.{name}"
    passed_on = {each: source for source, each in imports_of(Path(package.__file__))}
    return home_of(passed_on[name], name) if name in passed_on else module


def test_all_that_the_digested_code_imports_is_digested_or_known_to_have_no_effect():
    files = [file for file in result_files() if file.suffix == ".py"]
    paths = (file.relative_to(PACKAGE).with_suffix("").parts for file in files)
    digested = {".".join(["duibi", *parts]).removesuffix(".__init__") for parts in paths}
    assert {"duibi.launch.session", "duibi.training.fit", "duibi.layers.crf"} <= digested
    assert not [m for m in digested if m.startswith(("duibi.cli", "duibi.analysis", "duibi.api"))]
    used = {home_of(*each) for each in {each for file in files for each in imports_of(file)}}
    judged = {f"duibi.{name}" for names in WITHOUT_EFFECT.values() for name in names.split()}
    assert used - digested - judged == set()
    listed = (*code_digest._INCLUDED, *code_digest._EXCLUDED)
    assert [name for name in listed if not (PACKAGE / name).exists()] == []


SOURCE = '''
"""About the module."""
_ADVICE = "Give a smaller one."
_SEPARATOR = " , "

def scaled(rows: list[int], rate=0.1) -> float:
    """About the function."""
    hint = "Too many rows."  # a comment
    kind = "mean of rows"
    if len(rows) > 9:
        raise UserError(f"{hint} It has {len(rows)}. {_ADVICE}")
    log.info("Scaling %d rows", len(rows))
    log.debug("The last is %d", rows.pop())
    log.debug("The first is %d", first := rows[0])
    unused = register("a b")
    return SquaredError(2)(rows, first, kind, _SEPARATOR) * rate
'''


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("About the", "On the", False),
        ("a comment", "another", False),
        ("\n", "\r\n\r\n", False),
        ("list[int]", "Sequence[int]", False),
        ("It has", "There are", False),
        ("Too many", "Far too many", False),
        ("a smaller", "a shorter", False),
        ('    log.info("Scaling %d rows", len(rows))\n', "", False),
        ("0.1", "0.2", True),
        ("> 9", "> 8", True),
        ("mean of", "sum of", True),
        ('" , "', '" ; "', True),
        ("rows.pop()", "rows.pop(0)", True),
        ("rows[0]", "rows[1]", True),
        ("a b", "a c", True),
        ("SquaredError(2)", "SquaredError(3)", True),
    ],
)
def test_only_an_edit_that_can_change_a_result_counts(old, new, counts):
    assert old in SOURCE
    assert (logic_of(SOURCE.replace(old, new)) != logic_of(SOURCE)) == counts


def test_the_digest_follows_the_digested_files_and_new_ones_beside_them(tmp_path):
    def after_writing(name, text):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(text, "utf-8")
        return digest_code(tmp_path)

    first = after_writing("layers/crf.py", "RATE = 1")
    assert after_writing("cli/tables.py", "WIDTH = 80") == first
    assert after_writing("layers/crf.py", "RATE = 1  # of learning") == first
    assert first != (second := after_writing("layers/crf.py", "RATE = 2"))
    assert after_writing("layers/new.py", "RATE = 3") not in (first, second)
