"""The one module that calls Hydra's private API."""

import ast
import re

import pytest

from duibi.config.code_digest import PACKAGE
from duibi.config.compose import Composer
from duibi.config.overrides import quote_override

PARAMS = "hydra.sweeper.params"


def test_no_other_module_names_anything_private_of_hydras():
    private = re.compile(r"\bhydra(\.\w+)*\._[a-z]+\b")
    found = set()
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [ast.unparse(node)] if isinstance(node, ast.Attribute | ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{each.name}" for each in node.names]
            found |= {(file.name, name) for name in names if private.search(name)}
    assert {file for file, _ in found} == {"hydra_adapter.py"}


@pytest.mark.parametrize("sweeper", ["basic", "optuna"])
@pytest.mark.parametrize(
    ("overrides", "params"),
    [
        ([f"+{PARAMS}.lr='1e-3,2e-3'"], {"lr": "1e-3,2e-3"}),
        ([f"{PARAMS}.seed=range(3)"], {"seed": "range(3)"}),
        ([f"+{PARAMS}.data.text=标题,正文"], {"data.text": "'标题','正文'"}),
        ([f"+{PARAMS}={{lr:'1,2',seed:0}}", f"~{PARAMS}.lr"], {"seed": "0"}),
    ],
)
def test_a_sweepers_params_can_be_given_as_overrides(sweeper, overrides, params):
    given = [f"hydra/sweeper={sweeper}", *(quote_override(each, True) for each in overrides)]
    assert Composer().plugins(given).config.hydra.sweeper.params == params


def test_the_basic_sweeper_runs_its_params(project, cli):
    given = "data.train=reviews.csv", f"+{PARAMS}.model.module.c='1,2'"
    lines = cli("train", "-m", "--json", *given).lines
    assert [line["name"] for line in lines] == ["tfidf_lr c=1", "tfidf_lr c=2"]
    assert "no setting lrr" in cli("train", "-m", given[0], f"+{PARAMS}.lrr=1,2", code=2).err
