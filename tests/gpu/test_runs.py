"""A seeded run and its `reproduce` for each model and task, on whatever device there is."""

import pytest
import torch
from annotated import MAKERS, write_lines
from released.hashes import choices
from samples import reviews

import duibi

# These are bert with other weights. Pre-training covers the layers that some of them add.
LIKE_BERT = {"albert", "bert_wwm", "electra", "ernie", "macbert", "nezha", "roberta_wwm"}
NEVER_REPLAYED = {
    "bart_small",
    "baseline",
    "bert_frozen",
    "counts_lr",
    "tfidf_lr",
    "tfidf_textbook",
}
FROM_SCRATCH = "task=pretrain model=bert_small model.encoder.architecture.model_type="
RUNS = [
    *(
        choice
        for choice in choices()
        if "loss=" not in choice and choice.rpartition("=")[2] not in {*LIKE_BERT, "bart"}
    ),
    *(f"task={task} model=lstm" for task in MAKERS),
    *(FROM_SCRATCH + family for family in ("albert", "electra task.generator=0.5", "nezha")),
    "task=tag model=bert task.head=span task.context=bilstm",
    "task=tag model=bert runtime.precision=fp16",
]


def rows_for(task):
    if task in MAKERS:
        return MAKERS[task](60)
    answer = {"classify": lambda row: {"label": row.label}, "pretrain": lambda _: {}}
    answer["regress"] = lambda row: {"score": len(row.text) / 7}
    return [{"text": row.text} | answer[task](row) for row in reviews(60)]


@pytest.mark.parametrize(
    "run", RUNS, ids=lambda run: run.replace("model.encoder.architecture.", "")
)
def test_it_is_reproduced(project, tiny_lm, record_property, run):
    task, model = (override.partition("=")[2] for override in run.split()[:2])
    given = [f"data.train={write_lines(project / 'rows.jsonl', rows_for(task))}"]
    given += ["epochs=2", "batch_size=8", "data.eval_limit=4"]
    given += [f"model.pretrained={tiny_lm}"] * (not model.endswith("_small"))
    given += ["model.method.words=[好评:不错,差评:差]"] * (model == "prompt")
    result = duibi.train(*run.split(), *given)
    assert result.status == "trained", result.error

    record = duibi.show(result)
    environment, replayed = record.environment, record.training.replayed
    how = "replayed" if replayed else "eager"
    record_property("note", f"{environment.device}, {environment.precision}, {how}")
    assert replayed == (torch.cuda.is_available() and model not in NEVER_REPLAYED)
    assert duibi.reproduce(result).match
