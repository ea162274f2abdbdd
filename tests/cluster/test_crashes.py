import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

from samples import finish, reviews, start, wait_for, write_csv

from duibi.store.store import Store

KILLS, STEPS_AN_EPOCH = 20, 35


def statuses():
    return Counter((run.info.status, run.data.tags["duibi.hash"]) for run in Store.open().runs(""))


def has_checkpointed(runs, since):
    with suppress(FileNotFoundError):
        folders = (Path("mlruns/unfinished", run["hash"]) for run in runs)
        return any(f.stat().st_mtime > since for folder in folders for f in folder.glob("*.pt"))


def test_a_sweep_killed_at_random_moments_ends_as_an_undisturbed_one(
    tmp_path, monkeypatch, tiny_bert
):
    data = write_csv(tmp_path / "reviews.csv", reviews(400))
    sweep = ["train", "-m", "--json", f"data.train={data}", f"model.pretrained={tiny_bert}"]
    sweep += ["model=lstm,bert", "seed=0,1", "batch_size=8", "epochs=10", "lr=1e-3"]
    (tmp_path / "calm").mkdir()
    calm = finish(start(*sweep, cwd=tmp_path / "calm"))

    (folder := tmp_path / "killed").mkdir()
    monkeypatch.chdir(folder)
    draw, resumed = random.Random(0), []
    for kill in range(KILLS):
        began = time.time()
        process = start(*sweep, "runtime.checkpoint_seconds=0.05", start_new_session=True)
        if kill < 4:  # while it starts, plans and makes its store
            time.sleep(draw.uniform(1, 9))
        else:  # four times in each run
            run, *later = calm[kill // 4 - 1 :]
            wait_for(partial(has_checkpointed, [run, *later], since=began))
            time.sleep(draw.uniform(0, run["cost"]["train_seconds"] / 4))
        assert process.poll() is None, "the sweep ended before all the kills"
        (os.killpg if kill % 2 else os.kill)(process.pid, signal.SIGKILL)
        resumed += re.findall(r"Resuming (\w+).* at step (\d+)", process.communicate()[1])

    final = finish(start(*sweep))
    for key in ("hash", "weights_sha256", "metrics"):
        assert [run[key] for run in final] == [run[key] for run in calm]
    others = {key: count for key, count in statuses().items() if key[0] != "KILLED"}
    assert others == {("FINISHED", run["hash"]): 1 for run in calm}
    assert {model for model, step in resumed if int(step) % STEPS_AN_EPOCH} == {"lstm", "bert"}
    print(f"resumed at {resumed}")


def test_eight_sweeps_start_on_one_new_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "reviews.csv", reviews(120))
    # Each has a run of its own, and two that all the others want too.
    grids = [f"model.module.c=1,2,{own}" for own in range(3, 11)]
    sweeps = [start("train", "-m", "--json", "data.train=reviews.csv", grid) for grid in grids]
    lines = [line for sweep in sweeps for line in finish(sweep)]
    assert Counter(line["status"] for line in lines) == {"trained": 10, "reused": 14}
    assert statuses() == {("FINISHED", line["hash"]): 1 for line in lines}
