"""What every model in conf/model must do. A new config file is picked up from there."""

import inspect
import shutil

import numpy as np
import pytest
from hydra.utils import get_class
from samples import plan, reviews, shipped, write_csv

import duibi
from duibi.digests import digest_file
from duibi.store.store import Store
from duibi.training import WEIGHTS

MODELS = shipped("model")
LABELS = ["10", "2", "体育（足球）", "C++"]
# The baseline and bart answer other tasks, and the rest of these are bert with other weights.
ELSEWHERE = ["baseline", "bart", "albert", "electra", "ernie", "macbert", "nezha"]
ELSEWHERE += ["bert_wwm", "roberta_wwm"]
VARIANTS = [[f"model={m}"] for m in MODELS if m not in ELSEWHERE]
VARIANTS += [["model=lstm", "model.featurizer.unit=words"]]


def chances(predictions):
    return np.array([list(example.probabilities.values()) for example in predictions])


@pytest.mark.parametrize("variant", VARIANTS, ids=" ".join)
def test_it_overfits_reloads_and_ignores_its_batch(project, tiny_lm, variant):
    rows = reviews(48, labels=LABELS)
    write_csv(project / "rows.csv", rows)
    splits = [f"data.{split}=rows.csv" for split in ("train", "dev", "test")]
    axes = ["epochs=12", "batch_size=8", "lr=4e-3", "runtime.precision=fp32"]
    own = {"model=bert_frozen": ["model.module.c=1000"], "model=bert_small": ["lr=1e-3"]}
    own |= {"model=gan_bert": ["epochs=20"], "model=qanet": ["lr=1e-3"]}
    own["model=reptile"] = ["epochs=24", "lr=2e-3"]
    own["model=prompt"] = ["model.method.words=[10:好,2:差,体育（足球）:饭,C++:面]", "epochs=20"]
    shutil.copytree(tiny_lm, "b")
    start = [] if variant[0].endswith("_small") else ["model.pretrained=./b"]
    result = duibi.train(*variant, *splits, *axes, *start, *own.get(variant[0], []))
    assert result.metrics["test/accuracy"] >= 0.95, result.error
    assert all(f"test/{s}/{x}" in result.metrics for x in LABELS for s in ("f1", "recall"))

    (project / "rows.csv").unlink()
    shutil.rmtree("b")
    texts = [row.text for row in rows]
    together = duibi.predict(result.hash, texts, "runtime.precision=fp32")
    assert set(together[0].probabilities) == set(LABELS)
    right = sum(found.label == row.label for found, row in zip(together, rows, strict=True))
    assert right / len(rows) == result.metrics["test/accuracy"]

    duibi.predictor(result.hash).model.save(project / "again")
    assert digest_file(project / "again" / WEIGHTS) == result.weights_sha256

    short = min(texts, key=len)
    alone, beside = (
        duibi.predict(result.hash, x, "runtime.precision=fp32")
        for x in ([short], [short, texts[0] * 9])
    )
    np.testing.assert_allclose(chances(alone), chances(beside)[:1], atol=1e-5)

    store = Store.open()
    logged = store.client.get_run(result.run_id).data.metrics
    assert len([name for name in logged if name.startswith("test/f1/")]) == len(LABELS)


@pytest.mark.parametrize("model", MODELS)
def test_its_config_spells_out_every_argument(project, tiny_bert, model):
    settings = plan(
        f"model={model}", "data.train=reviews.csv", f"model.pretrained={tiny_bert}"
    ).settings
    for part in (settings.model.featurizer, settings.model.encoder, settings.model.module):
        parameters = inspect.signature(get_class(part["_target_"])).parameters.values()
        assert [p.name for p in parameters if p.default not in (p.empty, None)] == []
        assert part["_target_"].count(".") == 2  # a package's export, not a file
