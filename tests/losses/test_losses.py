import math
from importlib.resources import files

import numpy as np
import pytest
import torch
from annotated import MAKERS, model_overrides, write_lines
from graphs import emulate_graphs, was_replayed
from hydra.utils import instantiate
from hypothesis import given, strategies as st
from samples import parts, reviews, write_csv

import duibi
from duibi import losses
from duibi.config.compose import Composer
from duibi.losses import NO_TARGET, UNSEEN, Classes
from duibi.training.corpus import Corpus
from duibi.training.datamodule import TextDataModule
from duibi.training.model import Model

SHIPPED = sorted(file.name[:-5] for file in (files("duibi.conf") / "loss").iterdir())
QUARTER = [0, math.log(3)]  # logits whose chances are 1/4 and 3/4
CPU = torch.device("cpu")


def weighed(loss, counts=(1, 1), rows=None):
    loss.weigh(Classes("ab", dict(zip("ab", counts, strict=True)), rows), CPU)
    return loss


@pytest.mark.parametrize(
    ("loss", "outputs", "targets", "wanted"),
    [
        (weighed(losses.Focal(2, "a:3")), [[0, 0]], [0], 0.5199),
        (losses.Focal(2), [QUARTER], [0], 0.75**2 * math.log(4)),
        (losses.CrossEntropy(), [QUARTER], [0], math.log(4)),
        # The classes weigh 4 / (2 * 3) and 4 / (2 * 1).
        (weighed(losses.CrossEntropy("balanced"), (3, 1)), [QUARTER] * 2, [0, 1], 0.7498),
        (weighed(losses.CrossEntropy("sqrt"), (4, 1)), [[0, 0]], [1], 5 / 3 * math.log(2)),
        (losses.CrossEntropy(smoothing=0.2), [QUARTER], [0], 0.9 * 1.38629 + 0.1 * 0.28768),
        (losses.CrossEntropy(smoothing=0.2), [[*QUARTER, UNSEEN]], [0], 1.2764),
        (losses.Generalized(0.5), [QUARTER], [0], 1.0),
        (losses.Symmetric(0.1, 1), [QUARTER], [0], 0.1 * math.log(4) + 4 * 0.75),
        (losses.Dice(1), [QUARTER], [0], 1 - (1.5 / 2.0625 + 1 / 1.5625) / 2),
        (losses.Focal(2), [[0, math.log(3)]], [[1.0, 0]], 0.25 * 0.69315 + 0.5625 * 1.38629),
        (weighed(losses.CrossEntropy("balanced"), (1, 1), 4), [[0, 0]], [[1.0, 0]], 4 * 0.69315),
        (losses.Dice(1), [[0, 0]], [[1.0, 0]], 1 - (2 / 2.25 + 1 / 1.25) / 2),
        (losses.Squared(), [[0.5], [3]], [[0.0], [0]], 4.625),
        (losses.Absolute(), [[0.5], [-3]], [[0.0], [0]], 1.75),
        (losses.Huber(1), [[0.5], [3]], [[0.0], [0]], (0.125 + 2.5) / 2),
        # At a temperature of 2 the teacher's chances are 1/4 and 3/4; the second row has no label.
        (
            losses.Distilled(losses.CrossEntropy(), 2, 0.9, is_value=False),
            [[0, 0]] * 2,
            [[0, 0, math.log(9)], [NO_TARGET, 0, math.log(9)]],
            0.9 * 4 * (0.25 * math.log(0.5) + 0.75 * math.log(1.5)) + 0.1 * math.log(2) / 2,
        ),
    ],
)
def test_it_equals_the_value_worked_by_hand(loss, outputs, targets, wanted):
    found = loss(torch.tensor(outputs, dtype=torch.float32), torch.tensor(targets))
    assert float(found) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    "name", [*SHIPPED, "cross_entropy loss.smoothing=0.1", "focal loss.gamma=0.5"]
)
def test_it_is_finite_in_bf16_and_ignores_filler(name):
    loss = instantiate(Composer().settings(f"loss={name}".split()).loss)
    shapes = [(1, torch.tensor([[1.0], [-2], [0]]))]
    if loss.kind != "values":
        shapes = [(3, torch.tensor([0, 2, 1])), (3, torch.eye(3))]

    @given(st.lists(st.sampled_from([-6e4, -90, -1, 0, 2, 90, 6e4]), min_size=12, max_size=12))
    def check(values):
        for width, targets in shapes:
            outputs = torch.tensor(values).view(4, 3)[:, :width].bfloat16().requires_grad_()
            filled = torch.cat([targets, torch.full_like(targets[:1], NO_TARGET)])
            (found := loss(outputs, filled)).backward()
            assert found.isfinite()
            assert outputs.grad.isfinite().all()
            assert not outputs.grad[-1].any()
            torch.testing.assert_close(found, loss(outputs[:3], targets))

    check()


@pytest.fixture
def skewed(project):
    """A tenth of the rows are 差评, and half of those read as 好评 does."""
    rows = reviews(900)
    good, bad = rows[::2], rows[1::2]
    hard = [type(row)(row.text, "差评") for row in good[:25]]
    return f"data.train={write_csv(project / 'skewed.csv', good[25:] + bad[:25] + hard)}"


@pytest.mark.parametrize(
    "remedy", ["loss.weights=balanced", "loss.weights={差评:30}", "sampling=balanced"]
)
def test_a_rare_class_is_found_more_often(skewed, remedy):
    plain, helped = (duibi.train(skewed, "model.module.c=0.1", *more) for more in ([], [remedy]))
    assert helped.metrics["dev/recall/差评"] > plain.metrics["dev/recall/差评"] + 0.2


def test_with_every_row_at_once_sampling_is_weighing(skewed):
    runs = [duibi.train(skewed, each) for each in ("loss.weights=sqrt", "sampling=sqrt")]
    weighted, sampled = (duibi.predict(run, ["很好吃的外卖"])[0].probabilities for run in runs)
    assert weighted == pytest.approx(sampled, abs=1e-3)


def test_balanced_sampling_draws_each_class_as_often(project):
    rows = reviews(400)
    rows = rows[::2] + rows[1:40:2]
    blueprint, hardware = parts("data.train=reviews.csv", "model=lstm")
    corpus = Corpus.of({"train": rows}, blueprint)
    (task := blueprint.task_for(corpus.featurizer)).fit(rows)
    data = TextDataModule(corpus, Model(blueprint, task, 32, hardware), 20, 1, 20, 0, "balanced")
    drawn = np.concatenate([step.parts[0].targets for n in range(20) for step in data.steps_of(n)])
    assert drawn.mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    "variant",
    [
        "classify loss=dice sampling=sqrt",
        "classify loss=gce loss.weights=balanced",
        "tag loss=focal loss.weights=[O:0.2] task.head=softmax",
        "tag loss=sce loss.weights=sqrt task.head=span",
        "qa loss.smoothing=0.1",
        "choose loss=focal",
        "generate loss.smoothing=0.1",
    ],
)
def test_it_trains_under_replay_where_it_makes_sense(project, monkeypatch, variant):
    emulate_graphs(monkeypatch)
    task, *more = variant.split()
    file = write_lines(project / "r.jsonl", MAKERS[task](30)) if task in MAKERS else "reviews.csv"
    given = [f"task={task}", f"data.train={file}", *model_overrides("lstm", None), "epochs=2"]
    result = duibi.train(*given, *more, "batch_size=8", "runtime.devices=cpu")
    assert was_replayed(result)


@pytest.mark.parametrize(
    ("task", "more", "message"),
    [
        ("classify", "loss=huber", "It is for task=regress"),
        ("classify", "loss.weights=差平:2", "names no class: 差平"),
        ("classify", "loss.weights=[1,3]", "weights above 0 for labels"),
        ("classify", "loss=focal loss.gamma=-1", "loss.gamma=-1 is not allowed"),
        ("classify", "loss=focal loss.smoothing=0.1", "no setting loss.smoothing for loss=focal"),
        ("tag", "loss=focal", "A CRF has a loss of its own"),
        ("qa", "loss=dice", "need classes"),
        ("generate", "loss.weights=balanced", "need classes"),
        ("choose", "sampling=balanced", "is for task=classify"),
    ],
)
def test_elsewhere_it_is_refused(project, cli, task, more, message):
    file = write_lines(project / "r.jsonl", MAKERS[task](30)) if task in MAKERS else "reviews.csv"
    given = f"task={task}", f"data.train={file}", "model=lstm", *more.split()
    assert message in cli("train", *given, code=2).err
