"""duibi as users get it, installed outside the checkout. Run by `make test-install`."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from samples import reviews, write_csv

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as one commit, so that the test sees changes not yet committed."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.decode().split("\0")):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
        run("git", *author, *step, cwd=tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_multirun_on_a_users_csv(tmp_path, repository, tiny_bert, origin):
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":  # by way of the source distribution, so that it is tested too
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    venv.create(tmp_path / "venv", with_pip=True)
    run(tmp_path / "venv/bin/pip", "install", "--no-deps", requirement)
    shutil.rmtree(repository)
    # The libraries are borrowed. A path file does not follow the editable install among them.
    [site] = (tmp_path / "venv").glob("lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")

    write_csv(tmp_path / "评论.csv", reviews(60))
    duibi, data = tmp_path / "venv/bin/duibi", "data.train=评论.csv"
    settings = [data, f"model.pretrained={tiny_bert}", "epochs=1"]
    lines = run(duibi, "train", "-m", "--json", "model=tfidf_lr,lstm,bert", *settings, cwd=tmp_path)
    assert [json.loads(line)["status"] for line in lines.splitlines()] == ["trained"] * 3
    assert b"bert" in run(duibi, "sweep", "demo", "--dry-run", *settings, cwd=tmp_path)
    run(duibi, "compare", "--html", "report.html", cwd=tmp_path)
    assert b"<style>\n:root" in (tmp_path / "report.html").read_bytes()
    where = "import duibi.conf as c; print(c.__file__)"
    assert str(site).encode() in run(tmp_path / "venv/bin/python", "-c", where, cwd=tmp_path)
