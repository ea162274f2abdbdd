import importlib.metadata
import json
import os
import shutil
import subprocess
import sys

from samples import plan, reviews, write_bert

import duibi
from duibi.store.store import Store

DATA = "data.train=reviews.csv"


def test_what_cannot_change_the_result_is_not_in_the_hash(project, small, tiny_bert):
    objects = (
        {"class": row.label, "id": n, "内容": row.text} for n, row in enumerate(reviews(120))
    )
    (project / "other.jsonl").write_text("\n".join(map(json.dumps, objects)), encoding="utf-8")
    (shutil.copytree(tiny_bert, project / "copy") / "README.md").write_bytes(b"a model card")
    same = [
        ["lr=0.00002"],
        ["lr=2e-5", "data.train=other.jsonl"],
        ["lr=2e-5", "model.pretrained=copy", "model.module.clip=1"],
        ["lr=2e-5", "name=other", "runtime.precision=fp32", "runtime.threads=1", "data.limit=999"],
    ]
    assert len({plan(*small["bert"], *changes).hash for changes in same}) == 1


def test_what_can_change_the_result_is(project, small):
    changes = [
        *("seed=0", "seed=1", "lr=1e-5", "warmup=0", "batch_size=4", "max_len=9", "epochs=9"),
        *("accumulate=2", "metric=accuracy", "data.seed=1", "data.limit=20", "data.eval_limit=9"),
        *("model.encoder.dropout=0", "model.featurizer.lowercase=false", "model.module.clip=null"),
        f"model.pretrained={write_bert(project / 'other', initializer_range=0.03)}",
    ]
    assert len({plan(*small["bert"], change).hash for change in changes}) == len(changes)


def test_the_training_seed_does_not_move_the_splits(project, small):
    first, second = (plan(*small["lstm"], f"seed={seed}") for seed in (0, 1))
    assert first.dataset.splits == second.dataset.splits
    assert first.group == second.group


def test_one_flipped_label_is_a_new_run_and_a_moved_file_is_not(project):
    path, first = project / "reviews.csv", duibi.train(DATA)
    moved = duibi.train(f"data.train={shutil.copy(path, project / 'moved.csv')}", "name=reviews")
    assert (moved.status, moved.run_id) == ("reused", first.run_id)

    before = path.stat()
    path.write_bytes(path.read_bytes().replace(",好评".encode(), ",差评".encode(), 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    flipped = duibi.train(DATA)
    assert (flipped.status, flipped.hash != first.hash) == ("trained", True)


def test_tfidf_is_trained_once_in_a_sweep_over_axes_it_ignores(project, small):
    results = duibi.multirun(*small["bert"], "model=tfidf_lr,bert", "lr=2e-5,5e-5", "seed=0,1")
    assert [r.status for r in results] == ["trained"] + ["reused"] * 3 + ["trained"] * 4
    assert len({r.weights_sha256 for r in results}) == len(Store.open().runs("")) == 5
    tfidf = next(group for group in duibi.compare().models if group.model == "tfidf_lr")
    assert (tfidf.seeds, tfidf.sd) == ([None], None)


def test_another_precision_trains_again_and_the_hash_means_the_newest(project, small, cli):
    old = duibi.train(*small["bert"], "runtime.precision=bf16")
    assert (
        duibi.train(*small["bert"], "runtime.precision=bf16", "runtime.threads=3").status
        == "reused"
    )
    ran = cli("train", "--json", *small["bert"], "runtime.precision=fp32")
    assert (ran.json["hash"], ran.json["status"]) == (old.hash, "trained")
    assert "precision was bf16 and is now fp32" in ran.err
    assert duibi.show(old.hash).run_id == ran.json["run_id"]
    assert duibi.show(old.run_id).weights_sha256 == old.weights_sha256
    assert duibi.compare().models[0].hashes == [old.hash]


def test_another_library_trains_again_and_flags_the_group(project, small, cli, monkeypatch):
    duibi.multirun(*small["lstm"], "seed=0,1")
    version = importlib.metadata.version
    monkeypatch.setattr(
        importlib.metadata, "version", lambda n: "9" if n == "torch" else version(n)
    )
    assert "is now 9" in cli("train", *small["lstm"]).err
    assert duibi.compare().models[0].mixed_environments


def test_reuse_show_and_compare_never_load_torch(project, small):
    result = duibi.multirun(*small["bert"], "model=tfidf_lr,bert")[1]
    commands = [
        ["train", "-m", *small["bert"], "model=tfidf_lr,bert"],
        ["compare"],
        ["show", result.hash],
    ]
    code = f"""
import sys
from duibi.cli import main
assert main(["inspect", "data.train=reviews.csv"]) == 0
assert "mlflow" not in sys.modules
assert [main(command) for command in {commands!r}] == [0, 0, 0]
assert "torch" not in sys.modules
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.count("reused") == 2
