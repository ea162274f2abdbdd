"""A stored model that has changed is never used."""

import shutil
import tarfile
from pathlib import Path

import pytest
from released import hashes
from stored import damage, folder_of

import duibi
from duibi.store.store import Store


def test_damaged_weights_are_refused_everywhere_and_reproduce_mends_them(project, small, cli):
    run = duibi.train(*small["tfidf_lr"]).hash
    damage(folder_of(run) / "model/weights.safetensors")
    shutil.copytree(folder_of(run) / "model", "copied")
    for command in (
        ["predict", run, "--text", "好"],
        ["predict", "copied", "--text", "好"],
        ["export", run, "out"],
        ["train", *small["lstm"], f"teacher={run}"],
    ):
        said = cli(*command, code=2).err
        assert ("is damaged" in said, "weights.safetensors" in said) == (True, True)
    assert not Path("out").exists()
    cli("reproduce", run)
    cli("predict", run, "--text", "好")


def test_a_released_runs_weights_are_checked_against_its_record(project):
    with tarfile.open(Path(hashes.__file__).with_name("format_1.tar.xz")) as archive:
        archive.extractall(project, filter="data")
    run = Store.open().runs("params.model = 'lstm'")[0].info.run_id
    damage(folder_of(run) / "model/weights.safetensors")
    for reference in (run, folder_of(run) / "model"):
        with pytest.raises(duibi.UserError, match="is damaged"):
            duibi.predict(reference, ["好"])
