"""Stored runs whose files have changed or gone."""

from pathlib import Path

from stored import damage, folder_of

import duibi


def test_a_run_with_a_damaged_or_lost_file_is_trained_again(project, small, cli):
    run = duibi.train(*small["tfidf_lr"]).hash
    for name, harm in (
        ("model/weights.safetensors", damage),
        ("model/weights.safetensors", Path.unlink),
        ("model/state.json", damage),
        ("predictions_test.jsonl", Path.unlink),
    ):
        harm(folder_of(run) / name)
        again = cli("train", "--json", *small["tfidf_lr"])
        assert (again.json["status"], Path(name).stem in again.err) == ("trained", True)
    assert duibi.train(*small["tfidf_lr"]).status == "reused"


def test_a_damaged_encoder_is_not_fine_tuned(project, small, tiny_lm, cli):
    pretrained = ["task=pretrain", f"model.pretrained={tiny_lm}", "epochs=1", "data.limit=16"]
    run = duibi.train(*small["bert"], *pretrained).hash
    damage(folder_of(run) / "encoder/model.safetensors")
    said = cli("train", *small["bert"], f"model.pretrained={run}", code=2).err
    assert "encoder/model.safetensors has changed" in said
