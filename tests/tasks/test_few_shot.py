from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from graphs import emulate_graphs, has_the_eager_weights, was_replayed
from samples import reviews, write_bert, write_csv

import duibi
from duibi.data import Example
from duibi.layers import Batch, Rounding
from duibi.losses import NO_TARGET, CrossEntropy
from duibi.tasks import Prototypes
from duibi.tasks.gan import Adversaries
from duibi.training.modules import GradientModule

DATA, FP32 = "data.train=reviews.csv", "runtime.precision=fp32"
WORDS = "model.method.words=[好评:不错,差评:差]"


@pytest.mark.parametrize("model", ["protonet", "memory", "reptile", "prompt", "gan_bert"])
def test_its_step_can_be_replayed(project, tiny_lm, monkeypatch, model):
    emulate_graphs(monkeypatch)
    given = [DATA, "data.shots=9", "data.unlabelled=rest", "runtime.devices=cpu", "batch_size=8"]
    given += [f"model={model}", f"model.pretrained={tiny_lm}", *[WORDS] * (model == "prompt")]
    result = duibi.train(*given, "epochs=2")
    assert was_replayed(result)
    assert has_the_eager_weights(result, monkeypatch)


def test_a_query_meets_prototypes_that_it_has_no_part_in():
    task = Prototypes(2, 4)
    head, targets = task.head(3, CrossEntropy()), torch.tensor([0, 0, 0, 1, 1, NO_TARGET])
    vectors = torch.randn(6, 3, generator=torch.Generator().manual_seed(0))
    real = torch.nn.functional.normalize(vectors[:5] - vectors[:5].mean(dim=0))
    others = [[[n for n in own if n != row] for own in ((0, 1, 2), (3, 4))] for row in range(5)]
    distances = [
        [(real[row] - real[own].mean(dim=0)).square().sum() for own in each]
        for row, each in enumerate(others)
    ]
    wanted = CrossEntropy()(-5 * torch.tensor(distances), targets[:5])
    torch.testing.assert_close(head.cost(vectors, targets, None), wanted)


@pytest.mark.parametrize("model", ["protonet", "memory"])
def test_it_takes_classes_that_it_never_trained_on(project, tiny_lm, cli, model):
    run = duibi.train(DATA, f"model={model}", f"model.pretrained={tiny_lm}", "epochs=1").hash
    support = {
        "主食": ["米饭面条", "饺子米饭"],
        "时间": ["今天中午", "今天晚上"],
        "人": ["师傅朋友"],
    }
    found = duibi.predict(run, ["面条饺子米饭", "中午晚上今天", "朋友师傅"], support=support)
    assert [example.label for example in found] == list(support)
    rows = [Example(text, label) for label, texts in support.items() for text in texts]
    given = "--support", write_csv(project / "support.csv", rows), "--text", "朋友师傅", "--json"
    assert cli("predict", run, *given).json["probabilities"] == pytest.approx(
        found[2].probabilities, abs=1e-5
    )
    assert "model=protonet" in cli("predict", duibi.train(DATA).hash, *given, code=2).err


@pytest.mark.parametrize("template", ["这家{mask}，{text}", "今天{text}，{mask}的"])
def test_with_no_training_row_a_prompt_is_the_stock_masked_lm(project, cli, template):
    folder = write_bert(project / "lm", transformers.BertForMaskedLM, initializer_range=0.3)
    given = [DATA, "data.shots=0", "model=prompt", f"model.pretrained={folder}", "max_len=16", FP32]
    runs = duibi.multirun(*given, WORDS, f"model.method.template={template}", "seed=0,1")
    assert (runs[0].rows["train"], runs[0].hash) == (0, runs[1].hash)
    stock = transformers.BertForMaskedLM.from_pretrained(folder)
    tokenizer, texts = transformers.AutoTokenizer.from_pretrained(folder), ["好吃", "米饭" * 20]
    for text, found in zip(texts, duibi.predict(runs[0], texts, FP32), strict=True):
        ids = tokenizer(
            template.format(text=text[:14], mask="[MASK]" * 2),
            return_tensors="pt",
        )
        logs = stock(**ids).logits[ids["input_ids"] == tokenizer.mask_token_id].log_softmax(-1)
        bu, cuo, cha = tokenizer.convert_tokens_to_ids(list("不错差"))
        wanted = ((logs[0, bu] + logs[1, cuo]) / 2 - logs[0, cha]).sigmoid()
        assert found.probabilities["好评"] == pytest.approx(wanted.item(), abs=1e-4)
    assert duibi.reproduce(runs[0]).match
    command = cli("compare", "--json", "--html", "r.html").json["models"][0]["command"]
    assert "data.shots=0" in command


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["model=prompt"], "is unknown to the model"),
        (["model=prompt", "model.method.words=[好平:好]"], "names no class: 好平"),
        (
            ["model=prompt", WORDS, "model.method.template={text}"],
            "needs one {text} and one {mask}",
        ),
        (["model=prompt", "data.train=numbers.csv"], "The label 0 is no word"),
        (["model=prompt", WORDS, "model.pretrained=./bare"], "no masked-LM head"),
        (["model=bert", "data.shots=0"], "Only model=prompt"),
        (["model=protonet", "task=regress"], "is for task=classify"),
        (["model=gan_bert", "data.unlabelled=rest"], "Give data.limit or data.shots"),
    ],
)
def test_what_cannot_work_is_refused(project, tiny_lm, cli, more, message):
    write_bert(project / "bare")
    write_csv(Path("numbers.csv"), reviews(40, labels="01"))
    assert message in cli("train", DATA, f"model.pretrained={tiny_lm}", *more, code=2).err


def test_each_side_of_the_gan_learns_from_its_own_loss_alone():
    torch.manual_seed(0)
    head = Adversaries(6, 2, 4, CrossEntropy()).eval()
    targets = torch.tensor([1, NO_TARGET, NO_TARGET])
    real, batch = head.hidden(torch.randn(3, 6)), Batch.pack([np.ones(2, int)] * 2, Rounding(3))
    torch.manual_seed(1)
    head.cost(real, targets, batch).backward(retain_graph=True)

    torch.manual_seed(1)
    made = head.hidden(head.generator(torch.randn(3, 4)))
    is_made = [
        torch.nn.functional.pad(head.verdict(x), (0, 1)).softmax(-1)[:, -1]
        for x in (real[:2], made)
    ]
    discriminator = CrossEntropy()(head.verdict(real), targets)
    discriminator -= (1 - is_made[0]).log().mean() + is_made[1].log().mean()
    generator = (made.mean(0) - real[:2].mean(0)).square().mean() - (1 - is_made[1]).log().mean()
    for loss, weight in (
        (discriminator, head.hidden[0].weight),
        (generator, head.generator[0].weight),
    ):
        torch.testing.assert_close(
            weight.grad, torch.autograd.grad(loss, weight, retain_graph=True)[0]
        )


def test_reptile_keeps_a_share_of_each_tasks_steps(project, tiny_lm, monkeypatch):
    seen, update = [], GradientModule.update

    def watched(module):
        weight = module.network.encoder.layers[0].inner.weight
        before = weight.detach().clone()
        update(module)
        seen.append((module.global_step + 1, before, weight.detach().clone()))

    monkeypatch.setattr(GradientModule, "update", watched)
    given = [f"model.pretrained={tiny_lm}", "data.limit=32", "epochs=1", "lr=1e-2"]
    duibi.train(DATA, "model=reptile", *given, "runtime.devices=cpu")
    assert [number for number, *_ in seen] == [1, 1, 1, 2, 3, 4]
    torch.testing.assert_close(seen[3][1], seen[0][1].lerp(seen[2][2], 0.3))
    assert torch.equal(seen[4][1], seen[3][2])
