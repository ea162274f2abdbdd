"""What differs between tasks is in their specs, and no generic code asks which task it has."""

import ast
from pathlib import Path
from typing import get_args

import pytest
from samples import shipped

import duibi
from duibi.config.compose import Composer
from duibi.data import SPECS, Example, Span, spec_of, task_specs

PACKAGE = Path(duibi.__file__).parent
# The tasks themselves, their readers, and the guess at which task a file is for.
NOT_GENERIC = (
    *("tasks/", "data/task_specs.py", "data/annotated/"),
    *("data/pretraining.py", "data/other_tasks.py"),
)
NAMES = {name for spec in SPECS.values() for name in (spec.name, spec.annotations) if name}
CONSTANTS = {name for name, value in vars(task_specs).items() if type(value) is task_specs.TaskSpec}


def branched_on(node):
    """The expressions that a node branches on."""
    match node:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.Match(subject=test):
            return [test]
        case ast.UnaryOp(op=ast.Not(), operand=test):
            return [test]
        case ast.BoolOp(values=tests) | ast.comprehension(ifs=tests):
            return tests
        case ast.Compare(left=left, comparators=rest):
            return [left, *rest]
    return []


def names_among(nodes):
    parts = (part for node in nodes for part in getattr(node, "elts", [node]))
    return [part for part in parts if isinstance(part, ast.Constant) and part.value in NAMES]


def asks_for_the_task(node):
    if any(getattr(test, "attr", None) in ("annotations", "tally") for test in branched_on(node)):
        return True
    match node:
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[right]):
            others = [part for part in getattr(right, "elts", []) if getattr(part, "value", None)]
            return bool(others) and names_among(others) == others
        case ast.Compare():
            return bool(names_among(branched_on(node)))
        case ast.Dict(keys=keys):
            return len(names_among(keys)) > 1
        case ast.alias(name=name) | ast.Attribute(attr=name):
            return name in CONSTANTS
    return False


def lines_that_ask(source):
    return [node for node in ast.walk(ast.parse(source)) if asks_for_the_task(node)]


def test_no_generic_file_asks_which_task_it_has():
    files = {file.relative_to(PACKAGE).as_posix(): file for file in PACKAGE.rglob("*.py")}
    found = [
        f"{name}: {ast.unparse(node).splitlines()[0]}"
        for name, file in files.items()
        if not name.startswith(NOT_GENERIC)
        for node in lines_that_ask(file.read_bytes())
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        "kind == 'raw'",
        "kind in (None, 'values')",
        "spec.name != 'qa'",
        "a if data.annotations else b",
        "row.tally is None",
        "{'spans': 1, 'outputs': 2}",
        "from duibi.data.task_specs import TAG",
    ],
)
def test_each_way_of_asking_is_found(source):
    assert lines_that_ask(source)


def test_each_shipped_task_has_its_spec():
    selected = {name: Composer().settings([f"task={name}"]).data.spec for name in shipped("task")}
    assert selected == {spec.name: spec for spec in SPECS.values()}
    assert set(SPECS) == {None, *get_args(task_specs.Annotations.__value__)}
    assert set(get_args(task_specs.ReadAs.__value__)) == {"raw", *selected} - {"pretrain"}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("classify", {"label": ()}),
        ("regress", {"value": 0.0}),
        ("tag", {"spans": ()}),
        ("qa", {"answers": ("好",), "spans": (Span(0, 1, "answer", "好"),)}),
        ("choose", {"answers": ("好",), "options": ("好", "差")}),
        ("generate", {"outputs": ("",)}),
        ("pretrain", {"tally": ()}),
    ],
)
def test_a_predictions_fields_tell_its_task(name, fields):
    assert spec_of(Example("好", **fields)).name == name
