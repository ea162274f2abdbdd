"""Tab completion: the candidates, and the scripts in real shells."""

import os
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from duibi.cli.completion import complete


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my 评论.csv", "rows/a.csv", "conf/model/lstm_mine.yaml", "alt/loss/own.yaml"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()


@pytest.mark.parametrize(
    ("line", "candidates"),
    [
        ("tr", ["train"]),
        ("train --mul", ["--multirun"]),
        ("train --cfg ", ["all", "hydra", "job"]),
        ("train -i def", ["defaults", "defaults-tree"]),
        ("train -sc install=z", ["install=zsh"]),
        ("train b", ["batch_size="]),
        ("train los", ["loss.", "loss="]),
        ("train model=ls", ["model=lstm", "model=lstm_mine"]),
        ("train -cd alt loss=o", ["loss=own"]),
        ("train -m model=lstm,text", ["model=lstm,text_cnn"]),
        ("train -m data.text=正文 model=lstm,bert model.encoder.h", ["model.encoder.hidden="]),
        ("train model=lstm model.encoder.hidden=", ["model.encoder.hidden=128"]),
        ("train runtime.precision=f", ["runtime.precision=fp16", "runtime.precision=fp32"]),
        ("train clean.html=", ["clean.html=false", "clean.html=true"]),
        ("train hydra/sweeper=op", ["hydra/sweeper=optuna"]),
        ("train data.train=m", ["data.train=my 评论.csv"]),
        ("train 'data.train=my 评", ["data.train=my 评论.csv"]),
        ("inspect data.test=ro", ["data.test=rows/"]),
        ("sweep dem", ["demo"]),
        ("sweep demo epo", ["epochs="]),
        ("predict abc123 rows/", ["rows/a.csv"]),
        ("train model=absent model.enc", []),
        ("train lr.x.y", []),
        ("train 评论=(", []),
    ],
)
def test_candidates(line, candidates):
    assert complete(f"duibi {line}") == candidates


def test_an_unknown_shell_is_refused(cli):
    assert "bash, zsh or fish" in cli("train", "-sc", "install=csh", code=2).err


@pytest.fixture
def on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_the_tab_key_in_a_real_shell(on_path, tmp_path, shell):
    if not shutil.which(shell[0]):
        pytest.skip(f"needs {shell[0]}")
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8", "HOME": str(tmp_path)}
    start = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    process = subprocess.Popen([sys.executable, "-c", start, *shell], stdin=theirs, env=environment)

    def enter(keys, made):
        os.write(ours, f"{keys}\n".encode())
        deadline, screen = time.monotonic() + 90, b""
        while not (tmp_path / made).exists():
            assert time.monotonic() < deadline, screen
            if select.select([ours], [], [], 0.1)[0]:
                screen += os.read(ours, 4096)

    try:
        enter(f'eval "$(duibi train -sc install={shell[0]})"; touch ready', "ready")
        time.sleep(0.5)  # for the line editor to take the terminal
        # Ctrl-A goes back to the line's start, where printf is put before the completed words.
        typed = "duibi train model=text\tdata.train=my\t'data.dev=my 评\t max_l\t8"
        enter(f"{typed}\x01printf '%s\\n' \x05 > words; touch done", "done")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
    assert (tmp_path / "words").read_text("utf-8").splitlines()[2:] == [
        "model=text_cnn",
        "data.train=my 评论.csv",
        "data.dev=my 评论.csv",
        "max_len=8",
    ]


@pytest.mark.skipif(not shutil.which("fish"), reason="needs fish")
def test_fish_completes(on_path):
    script = "duibi train -sc install=fish | source; complete -C 'duibi train data.train=my'"
    ran = subprocess.run(["fish", "--no-config", "-c", script], capture_output=True, check=True)
    assert ran.stdout.decode().splitlines() == ["data.train=my 评论.csv"]
