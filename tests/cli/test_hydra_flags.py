"""`duibi train` with --help, --cfg and --info."""

import logging
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import duibi
from duibi.cli import main
from duibi.cli.train_help import MAIN_SETTINGS
from duibi.config.compose import Composer
from duibi.config.groups import config_groups
from duibi.schema.checked import flatten
from duibi.workflows.check import check_settings


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("folder", "more"), [("conf", []), ("other", ["--config-dir", "other"])])
def test_help_lists_the_groups_with_the_users_own(tmp_path, capsys, folder, more):
    for name in ("model/mine", "experiment/night"):
        (file := tmp_path / folder / f"{name}.yaml").parent.mkdir(parents=True)
        file.touch()
    with pytest.raises(SystemExit, match="0"):
        main(["train", "--help", *more])
    words = " ".join(capsys.readouterr().out.split())
    for part in ("--multirun", "experiment night", "memory, mine, nezha", "lr the learning rate"):
        assert part in words
    assert "by_task" not in words


def test_help_names_only_what_hydra_has():
    composer = Composer()
    assert config_groups() == {group: composer.options(group) for group in config_groups()}
    assert MAIN_SETTINGS.keys() <= flatten(composer.show([], "job", None, False)).keys()


def test_the_help_of_train_loads_no_library():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "duibi", "train", "--help"],
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "duibi.cli" in loaded
    assert not loaded & {"hydra", "pydantic", "numpy", "mlflow", "torch", "rich", "yaml"}


def test_cfg_prints_the_config_and_needs_no_data(cli, tmp_path):
    given = "model=bert", "name=评论", "data.train=absent.csv", "metric=recall/好评"
    config = yaml.safe_load(cli("train", "--cfg", "job", *given).out)
    assert (config["name"], config["model"]["module"]["weight_decay"]) == ("评论", 0.01)
    assert cli("train", "--cfg", "hydra", "-p", "hydra.job.chdir", "--json").json is False
    assert cli("train", "--cfg", "job", "-p", "seed").out == "0\n"
    assert list(tmp_path.iterdir()) == []


def test_cfg_accepts_every_shipped_option():
    Path("conf").mkdir()  # with a user's configs, every class is checked
    composer = Composer()
    for group, options in config_groups().items():
        for option in set(options) - {"tensorboard"}:  # which needs its package
            check_settings(composer, composer.completed([f"{group}={option}"]))


def test_cfg_does_not_take_a_files_name_for_its_words(cli):
    cli("train", "--cfg", "job", "model.featurizer.dictionary=words.txt")
    cli("train", "--cfg", "job", "task=pretrain", "task.phrases=phrases.txt")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("lr=-1", "should be greater than 0"),
        ("+epoch=3", "no setting epoch"),
        ("model=lstm lr=null", "needs a value for lr"),
        ("model=bert prune.layers=1", "teacher=HASH"),
        ("data.split=time", "data.time=NAME"),
        ("metric=acuracy", "Did you mean accuracy?"),
        ("name=${nowhere}", "nowhere"),
        ("model.module.c=0", "model.module.c=0 is not allowed"),
        ("+model.module.cc=1", "takes no setting cc"),
        ("loss._target_=nowhere.Loss", "cannot be imported"),
        ("model=lstm callbacks=early_stopping callbacks.early_stopping.patient=1", "patience?"),
        ("model=lstm callbacks.own._target_=builtins.object", "is not a callback"),
        ("trainer.max_epochs=3", "trainer.max_epochs is set by epochs"),
    ],
)
def test_cfg_refuses_what_a_run_would(cli, overrides, message):
    ran = cli("train", "--cfg", "job", *overrides.split(), code=2)
    assert (message in ran.err, ran.out) == (True, ""), ran.err


def test_max_epochs_leads_to_epochs_wherever_it_is_given(project, cli):
    data, pointer = "data.train=reviews.csv", "trainer.max_epochs is set by epochs"
    for given in (
        ["trainer.max_epochs=3"],
        ["+trainer.max_epochs=3"],
        ["-m", "trainer.max_epochs=1,2"],
    ):
        assert pointer in cli("train", data, "model=lstm", *given, code=2).err
    for study in (
        "models: {lstm: {trainer.max_epochs: [1, 2]}}",
        "settings: {trainer: {max_epochs: 1}}\nmodels: {lstm: }",
    ):
        (project / "study.yaml").write_text(study, "utf-8")
        assert pointer in cli("sweep", "study.yaml", data, code=2).err
    with pytest.raises(duibi.UserError, match=pointer):
        duibi.train(data, model="lstm", trainer={"max_epochs": 3})


@pytest.mark.parametrize(
    ("topic", "shown"),
    [
        ([], "Installed Hydra Plugins"),
        (["config"], "duibi.encoders.Lstm"),
        (["defaults"], "model/base/scratch"),
        (["defaults-tree"], "model: lstm"),
        (["plugins"], "BasicSweeper"),
        (["searchpath"], "pkg://duibi.conf"),
    ],
)
def test_info_is_hydras_and_leaves_the_logging_alone(cli, topic, shown):
    root = logging.getLogger()
    before = root.level, list(root.handlers)
    assert shown in cli("train", "model=lstm", "name=评论", "--info", *topic).out
    assert (root.level, root.handlers) == before


def test_info_explains_a_mistake(cli):
    assert "Did you mean lstm?" in cli("train", "model=lsmt", "--info", code=2).err
