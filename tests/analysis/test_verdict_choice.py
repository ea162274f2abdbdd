"""What the verdict names and warns of: the margin, costs, unequal footing and unfair tests."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings, strategies as st
from stories import GOLD, Files, answers, compared, run, seeded

from duibi import clock
from duibi.analysis import Audit, formats
from duibi.analysis.tables import comparison_tables, pairs_table
from duibi.workflows.sweep import Sweep

FEW = GOLD[:300]


def rivals(**options):
    """BERT is 3 points ahead on 300 rows, which is within chance."""
    bert = seeded("bert", [0.85] * 3, gold=FEW, seconds=99)
    return compared([*bert, run("tfidf_lr", None, answers(0.82, 1, FEW), gold=FEW)], **options)


def test_no_model_is_named_whose_worst_case_is_beyond_the_margin():
    comparison = rivals()
    assert (comparison.margin, comparison.cheapest) == (0.02, None)
    assert comparison.undecided.model == "tfidf_lr"
    assert comparison.undecided.worse_by_up_to == pytest.approx(0.09, abs=0.005)
    assert 8000 < comparison.undecided.rows_needed < 14_000  # from ±6 points to ±1
    assert comparison.verdict[-1].startswith(
        "It is open whether TF-IDF/LR (2.0 s to train) is within 2.0 points of the best"
    )


def test_the_margin_is_the_users_to_set():
    comparison = rivals(margin=10)
    assert (comparison.cheapest.model, comparison.undecided) == ("tfidf_lr", None)
    assert "within 10.0 points of the best is TF-IDF/LR" in comparison.verdict[-1]
    comparison = rivals(margin=5)
    assert (comparison.cheapest.model, comparison.undecided.model) == ("bert", "tfidf_lr")


def test_the_margin_on_the_command_line(project, cli):
    cli("train", "-m", "data.train=reviews.csv", "model=tfidf_lr,counts_lr")
    assert cli("compare", "--json").json["cheapest"] is None
    wide = cli("compare", "--json", "--margin", "60").json
    assert (wide["margin"], wide["cheapest"]["worse_by_up_to"] <= 0.6) == (0.6, True)
    assert "no margin" in cli("compare", "--margin=-1", code=2).err


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(78, 94), st.integers(0, 1)), min_size=2, max_size=4))
def test_an_interval_and_a_p_agree_with_their_verdict(models):
    runs = [
        run(f"m{number}", None, answers(score / 100, luck, GOLD[:200]), gold=GOLD[:200])
        for number, (score, luck) in enumerate(models)
    ]
    pairs = compared(runs).pairs
    table = pairs_table(pairs)
    for pair, row in zip(pairs, table.rows, strict=True):
        shown_p = float(row[table.header.index("p")].lstrip("<"))
        has_verdict = pair.verdict != "cannot tell"
        assert (pair.low > 0 or pair.high < 0) == (shown_p <= 0.05) == has_verdict


def test_an_untested_gap_is_shown_without_an_interval():
    comparison = compared([*seeded("bert", [0.9]), run("tfidf_lr", None, answers(0.6))])
    assert "BERT is 30.0 points ahead of it and trains" in comparison.verdict[0]
    assert "interval" not in pairs_table(comparison.pairs).header


def timed(model, times, **options):
    return [run(model, s, answers(0.9), seconds=t, **options) for s, t in enumerate(times)]


def test_erratic_times_give_no_ratio():
    comparison = compared([*timed("bert", [269, 74, 1110]), run("tfidf_lr", None, answers(0.8))])
    bert = next(group for group in comparison.models if group.model == "bert")
    assert (bert.train_seconds, bert.time_trusted) == (74, False)
    assert comparison.verdict[0].endswith("and trains longer.")
    assert "The times of BERT are not to be trusted" in comparison.cautions[-1]


def test_one_slow_run_does_not_move_the_cost():
    comparison = compared([*timed("bert", [76, 74, 1110]), run("tfidf_lr", None, answers(0.8))])
    assert (comparison.verdict[0].endswith("37 times longer."), comparison.cautions) == (True, [])


def test_equal_models_are_not_told_apart_by_a_busy_machine():
    busy = timed("slowed", [300, 310], dev=0.6, metrics={"cost/busy_machine": 1})
    comparison = compared(busy + timed("alone", [74, 75]))
    assert "cannot be told from it in cost" in comparison.verdict[0]
    assert comparison.cheapest.model == "slowed"  # the better on dev


def test_the_clock_leaves_out_the_wait_for_a_core(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "_SCHEDULER", file := tmp_path / "schedstat")
    monkeypatch.setattr(clock.time, "perf_counter", lambda: 100.0)
    assert clock.own_seconds() == 100  # where the system does not say
    file.write_text("7000000000 30000000000 12\n", encoding="ascii")
    assert clock.own_seconds() == 70
    assert (clock.was_busy(70, 30), clock.was_busy(70, 2)) == (True, False)


def test_unequal_training_rows_are_in_the_headline_and_the_caption():
    bert = seeded("bert", [0.9, 0.9], size=4000)
    comparison = compared([*bert, run("tfidf_lr", None, answers(0.8), size=21_000)])
    assert comparison.verdict[0].endswith("with 4,000 training rows against 21,000.")
    caption = next(line for line in formats.latex(comparison).splitlines() if "caption" in line)
    assert "4,000 (BERT)" in caption
    assert "21,000 (TF-IDF/LR)" in caption


def test_the_tables_lead_with_the_unseen_score_and_the_caution_names_the_cause(monkeypatch):
    audit = Audit.model_construct(seen={"repeat": 300, "group": 200}, giveaways=[])
    monkeypatch.setattr(Files, "audit", lambda _: audit)
    comparison = compared(
        [run("a", None, GOLD[:500] + answers(0.6, 0, GOLD[:500]), seen=range(500))]
    )
    scores = comparison_tables(comparison)[0]
    assert scores.header[4:] == ["unseen test", "95% interval", "with seen rows"]
    assert scores.rows[0][4::2] == ["60.0", "80.0"]
    assert "(300 in train, 200 of a group in train)" in comparison.cautions[0]


def test_the_same_rows_as_dev_and_test_are_no_fair_test():
    comparison = compared([run(m, None, answers(a), rows="a a") for m, a in (("a", 1), ("b", 0.6))])
    assert (comparison.is_fair, comparison.pairs[0].verdict) == (False, "cannot tell")
    assert comparison.cautions[0].startswith("The test rows are the dev rows")


@pytest.mark.parametrize(("wrong", "is_told"), [(0, True), (150, False)])
def test_tiny_classes_are_blamed_only_if_the_gap_goes_with_them(wrong, is_told):
    gold = GOLD[:970] + ["甲", "乙", "丙"] * 10
    worse = answers(1 - wrong / 970, 0, gold[:970]) + gold[970:]
    worse[970:990:3] = ["好"] * 7
    runs = [run("a", None, gold, gold=gold), run("b", None, worse, gold=gold)]
    said = " ".join(compared(runs, "macro_f1").cautions)
    assert ("without the 3 classes of under 20 test rows (丙, 乙, 甲)" in said) == is_told


def test_another_pretrained_model_is_shown_by_its_own_name():
    base = seeded("bert", [0.9] * 3, settings={"model.pretrained": "google-bert/bert-base-chinese"})
    small = seeded("bert", [0.8] * 2, settings={"model.pretrained": "hfl/rbt3"}, dev=0.4)
    verdict = compared(base + small).verdict[0]
    assert verdict.startswith("bert-base-chinese is 10.0 points better than rbt3")
    named = [replace(each, variants=("mine",)) for each in small]
    assert [group.model for group in compared(base + named).models] == ["bert", "mine"]


def test_a_study_repeats_each_pretrained_model(project, tiny_bert, tiny_lm):
    grid = {"bert": {"model.pretrained": [str(tiny_bert), str(tiny_lm)]}}
    (project / "s.yaml").write_text(json.dumps({"models": grid, "seeds": [0, 1]}), "utf-8")
    assert [len(each) for each in Sweep("s.yaml", ["data.train=reviews.csv"]).contests] == [1, 1]
