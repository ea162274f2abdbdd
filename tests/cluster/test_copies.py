"""A store or an export, as other programs and other users get it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import duibi
from duibi.store.store import Store

# Root may write anywhere until it gives that up.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)


def test_a_copy_without_write_permission_is_compared_and_predicts(project, small, tmp_path):
    results = [duibi.train(*small[model]) for model in ("tfidf_lr", "lstm")]
    copy = shutil.copytree(project, tmp_path / "copy")
    shutil.rmtree("mlruns")
    subprocess.run(["chmod", "-R", "a-w", copy], check=True)
    command = [*OBEYING_MODES, sys.executable, "-m", "duibi"]
    compared = run(*command, "compare", "--json", "--html", tmp_path / "report.html", cwd=copy)
    assert (compared.returncode, "lost" in compared.stderr) == (0, False), compared.stderr
    assert len(json.loads(compared.stdout)["models"]) == 2
    assert run(*command, "predict", results[0].hash, "--text", "好", cwd=copy).returncode == 0
    refused = run(*command, "train", *small["tfidf_lr"], "model.module.c=3", cwd=copy)
    assert (refused.returncode, "read-only" in refused.stderr) == (2, True), refused.stderr


def test_a_reused_run_outlives_mlflow_gc(project, small, cli):
    first = duibi.train(*small["tfidf_lr"], "name=甲")
    duibi.train(*small["tfidf_lr"], "name=乙")
    store = Store.open()
    store.client.delete_experiment(store.experiment("甲").experiment_id)
    command = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", store.uri]
    assert run(*command, "--tracking-uri", store.uri).returncode == 0
    assert not list(project.glob(f"mlruns/*/{first.run_id}/artifacts/model"))
    assert duibi.compare("乙", html="report.html").models[0].hashes == [first.hash]
    assert duibi.show(first).hash == first.hash
    assert duibi.reproduce(first).match
    for command in (["predict", first.hash, "--text", "好"], ["export", first.hash, "out"]):
        assert "may have been deleted" in cli(*command, code=2).err
    assert duibi.train(*small["tfidf_lr"], "name=乙").status == "trained"
    cli("predict", first.hash, "--text", "好")


# What the image's Dockerfile runs, but for the web server that it installs next.
IN_DOCKER = """
import sys
from mlflow.models import container
container._install_model_dependencies_to_env(sys.argv[1], "local")
"""


@pytest.mark.parametrize("installer", ["build-docker", "conda"])
def test_mlflow_finds_an_exports_wheel(project, small, tmp_path, installer):
    duibi.export(duibi.train(*small["tfidf_lr"]), "out")
    offline = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1"}
    options = {"env": os.environ | offline | {"PIP_REPORT": str(tmp_path / "report.json")}}
    if installer == "build-docker":
        made = run(sys.executable, "-m", "mlflow", "models", "generate-dockerfile", "-m", "out")
        assert made.returncode == 0, made.stderr
        [copied] = Path("mlflow-dockerfile").rglob("MLmodel")
        ran = run(sys.executable, "-c", IN_DOCKER, copied.parent.resolve(), cwd=tmp_path, **options)
    else:  # conda writes the pip section to a file beside conda.yaml
        section = yaml.safe_load(Path("out/conda.yaml").read_bytes())["dependencies"][-1]["pip"]
        Path("out/conda.txt").write_text("\n".join(section), "ascii")
        ran = run(sys.executable, "-m", "pip", "install", "-r", "conda.txt", cwd="out", **options)
    assert ran.returncode == 0, ran.stderr
    [installed] = json.loads((tmp_path / "report.json").read_bytes())["install"]
    assert installed["metadata"]["version"] in next(Path("out").glob("*.whl")).name
