"""Suspect labels, calibration, and abstaining."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import plan, reviews, write_csv
from scipy.special import log_softmax, softmax

import duibi
from duibi.analysis.calibration import Calibration, Chances


def overconfident(rows, seed):
    """Three times as sure as it should be."""
    draw = np.random.default_rng(seed)
    logits = draw.normal(0, 2.5, (rows, 3))
    gold = (softmax(logits, axis=1).cumsum(axis=1) < draw.random((rows, 1))).sum(axis=1)
    return Chances(log_softmax(3 * logits, axis=1), gold, np.zeros(rows, bool))


@pytest.mark.parametrize("accuracy", [0.8, 0.9, 0.97])
def test_a_threshold_set_on_dev_holds_on_other_rows(accuracy):
    calibration, test = Calibration.fit(overconfident(5000, 0)), overconfident(20_000, 1)
    assert calibration.temperature == pytest.approx(3, rel=0.06)
    threshold, coverage = calibration.threshold(accuracy)
    answered = softmax(test.logs / calibration.temperature, axis=1).max(axis=1) >= threshold
    is_right = test.logs.argmax(axis=1) == test.gold
    assert is_right[answered].mean() == pytest.approx(accuracy, abs=0.02)
    assert answered.mean() == pytest.approx(coverage, abs=0.02)


def test_dev_rows_that_were_trained_on_promise_nothing():
    dev = overconfident(1000, 0)
    learnt = replace(dev, gold=dev.logs.argmax(axis=1), in_train=~dev.in_train)
    both = Chances(
        *map(np.concatenate, zip(vars(dev).values(), vars(learnt).values(), strict=True))
    )
    assert Calibration.fit(both) == Calibration.fit(dev)


def test_predict_abstains_where_the_text_gives_nothing_away(project, cli):
    rows = reviews(600)
    rows[:200] = [replace(row, text=row.text.partition("，")[2]) for row in rows[:200]]
    run = duibi.train(f"data.train={write_csv(project / 'rows.csv', rows)}").hash
    texts = ["--text", "今天非常满意，米饭", "--text", "外卖"]
    sure, unsure = cli("predict", run, *texts, "--accuracy", 0.97, "--json").lines
    assert (sure["label"], unsure["label"], unsure["abstained"]) == ("好评", None, True)
    assert "(abstains)" in cli("predict", run, *texts, "--accuracy", 0.97).out
    plain, calibrated = (duibi.predict(run, ["外卖"], calibrated=on)[0] for on in (False, True))
    assert plain.label == calibrated.label
    assert plain.probabilities != calibrated.probabilities == unsure["probabilities"]

    cli("predict", run, "rows.csv", "--accuracy", 0.97, "-o", "out.csv")
    assert 0 < pd.read_csv("out.csv")["prediction"].isna().mean() < 0.5
    said = cli("export", run, "out", "--accuracy", 0.97).out
    dataset = plan("data.train=rows.csv").dataset
    new = [
        e
        for e, seen in zip(dataset.splits["test"], dataset.leaked["test"], strict=True)
        if not seen
    ]
    answers = zip(duibi.predict("out", [e.text for e in new]), new, strict=True)
    right = [found.label == gold.label for found, gold in answers if found.label]
    figures = f"{len(right) / len(new):.1%}, with {np.mean(right):.1%} right"
    assert len(right) < len(new)
    for text in (said, (project / "out/README.md").read_text("utf-8")):
        assert f"Of the {len(new)} new test rows it answers {figures}" in text
    assert cli("predict", "out", *texts, "--json").lines == [sure, unsure]
    assert "dev rows can promise" in cli("predict", run, *texts, "--accuracy", 0.999, code=2).err
    assert "give 0.97" in cli("predict", run, *texts, "--accuracy", 97, code=2).err
    duibi.compare(html="r.html")
    assert "Accuracy and coverage" in (project / "r.html").read_text("utf-8")


def test_flipped_labels_are_the_most_suspect(project, cli):
    rows, other = reviews(300), {"好评": "差评", "差评": "好评"}
    rows[::7] = [replace(row, label=other[row.label]) for row in rows[::7]]
    given = "inspect", f"data.train={write_csv(project / 'rows.csv', rows)}", "model=lstm"
    suspects = cli(*given, "--suspects", 20, "--json").json["suspects"]
    assert len(suspects) == 20
    assert all((each["line"] - 2) % 7 == 0 for each in suspects)
    assert all(rows[each["line"] - 2].label == other[each["predicted"]] for each in suspects)
    assert suspects[0]["text"] in cli(*given, "--suspects", 1).out
