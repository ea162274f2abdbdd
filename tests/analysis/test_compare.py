from dataclasses import replace

import pytest
from stories import GOLD, answers, compared, run, seeded

from duibi.errors import UserError


def test_seeds_make_one_row_with_their_mean_and_sd():
    [group] = compared(seeded("bert", [0.80, 0.82, 0.84])).models
    assert (group.mean, group.sd) == pytest.approx((0.82, 0.02))
    assert (group.seeds, group.train_seconds, group.peak_memory_mb) == ([0, 1, 2], 2, 2)
    assert group.low < 0.82 - 4.303 * 0.02 / 3**0.5 < 0.82 < group.high


def test_a_model_against_itself_is_cannot_tell():
    scores = [0.80, 0.82, 0.84]
    [pair] = compared(seeded("bert", scores) + seeded("again", scores)).pairs
    assert (pair.verdict, pair.difference, pair.p) == ("cannot tell", 0, 1)


def test_a_model_is_shown_by_its_best_on_dev_among_those_with_most_seeds():
    runs = seeded("bert", [0.9, 0.9], dev=0.6, lr="1") + seeded("bert", [0.1, 0.1], dev=0.7, lr="2")
    runs += seeded("bert", [0.9], dev=0.9, lr="3")
    assert [g.settings for g in compared(runs).models] == [{"lr": "2"}]
    every = compared(runs, every_group=True)
    assert [(group.settings_tried, group.total_seconds) for group in every.models] == [(3, 10)] * 3
    assert (every.pairs[0].a, every.pairs[0].a_name) == ("bert", "bert lr=3")


def test_a_hash_counts_once_by_its_newest_run():
    [group] = compared(seeded("bert", [0.7]) + seeded("bert", [0.2])).models
    assert (group.scores, group.sd) == ([0.7], None)


def test_the_first_sentence_gives_the_gap_its_interval_and_the_cost():
    bert = seeded("bert", [0.899, 0.9, 0.901], seconds=280, dev=0.4)
    comparison = compared([*bert, run("tfidf_lr", None, answers(0.85))])
    [pair] = comparison.pairs
    assert (pair.a, pair.verdict, pair.difference) == ("tfidf_lr", "worse", pytest.approx(-0.05))
    assert comparison.verdict[0] == (
        f"BERT is 5.0 points better than TF-IDF/LR ({-100 * pair.high:.1f} to "
        f"{-100 * pair.low:.1f}) and trains 140 times longer."
    )
    assert (comparison.cheapest.model, comparison.cheapest.worse_by_up_to) == ("bert", 0)


def test_one_seed_is_cannot_tell_with_the_command_that_adds_seeds():
    comparison = compared(
        [*seeded("bert", [0.99], seconds=99), run("tfidf_lr", None, answers(0.6))]
    )
    assert (comparison.pairs[0].verdict, comparison.pairs[0].p) == ("cannot tell", None)
    assert comparison.cheapest is None
    assert comparison.next_steps == ["duibi train -m model=bert seed=0,1,2,3,4"]


def test_the_cheapest_model_within_the_margin_is_named():
    runs = seeded("bert", [0.9, 0.91], seconds=99) + seeded("lstm", [0.9, 0.9], luck=1, seconds=9)
    comparison = compared([*runs, run("tfidf_lr", None, answers(0.6), seconds=1)], margin=10)
    pair = next(p for p in comparison.pairs if {p.a, p.b} == {"bert", "lstm"})
    bert_leads_by = pair.high if pair.a == "bert" else -pair.low
    assert (comparison.cheapest.model, comparison.cheapest.than) == ("lstm", "bert")
    assert comparison.cheapest.worse_by_up_to == bert_leads_by > 0.005


def test_cannot_tell_says_whether_seeds_or_rows_would_help():
    fixed = run("tfidf_lr", None, answers(0.85))
    [unsteady] = compared([*seeded("bert", [0.86, 0.9, 0.94]), fixed]).pairs
    assert (unsteady.verdict, unsteady.seeds_needed, unsteady.rows_needed) == (
        "cannot tell",
        6,
        None,
    )
    comparison = compared([*seeded("bert", [0.865] * 3, luck=1), fixed])
    assert comparison.pairs[0].seeds_needed is None
    assert 3000 < comparison.pairs[0].rows_needed < 6000
    assert "test rows would settle it" in comparison.verdict[0]


def test_with_leaks_the_verdict_rests_on_the_rows_that_no_run_saw():
    by_heart = GOLD[:500] + answers(0.6)[500:]
    runs = [run("memory", None, by_heart, seen=range(500))]
    runs.append(run("reader", None, answers(0.75), seen=range(100)))
    comparison = compared(runs)
    memory, reader = sorted(comparison.models, key=lambda group: group.model)
    assert (memory.mean > reader.mean, memory.unseen < reader.unseen) == (True, True)
    assert (comparison.split, comparison.rows) == ("test_unseen", 500)
    assert comparison.verdict[0].startswith("reader is 1")


def test_when_every_test_row_is_in_train_there_is_no_verdict():
    runs = [run(name, None, answers(a), seen=range(1000)) for name, a in (("a", 1), ("b", 0.6))]
    comparison = compared(runs)
    assert comparison.pairs[0].verdict == "cannot tell"
    assert "No test row is new to the models (in train)" in comparison.cautions[0]


@pytest.mark.parametrize("by", ["groups", "texts"])
def test_rows_of_one_group_or_text_are_resampled_together(by):
    gold = ["好"] * 500 + ["差"] * 500
    models = {"a": gold, "b": ["差"] * 150 + gold[150:]}
    twenty = {by: [f"店{row // 50}" for row in range(1000)]}
    apart, together = (
        compared([run(m, None, given, gold=gold, **options) for m, given in models.items()]).pairs[
            0
        ]
        for options in ({}, twenty)
    )
    assert (apart.verdict, together.verdict) == ("better", "cannot tell")
    assert together.high - together.low > 5 * (apart.high - apart.low)


def test_a_collapsed_seed_is_flagged_and_never_recommended():
    runs = [*seeded("bert", [0.9, 0.9], seconds=9), run("bert", 2, ["好"] * 1000, seconds=9)]
    comparison = compared([*runs, run("lazy", 0, ["差"] * 1000)])
    assert "BERT with seed 2 is no better than always answering the majority class." in (
        comparison.cautions
    )
    assert (comparison.cheapest, comparison.undecided.model) == (None, "bert")


def test_it_says_when_accuracy_and_macro_f1_disagree_and_tiny_classes_make_the_gap():
    gold = ["好", "差"] * 495 + ["稀"] * 10
    blind, keen = gold[:990] + ["好"] * 10, ["差"] * 60 + gold[60:]
    runs = [run("blind", None, blind, gold=gold), run("keen", None, keen, gold=gold)]
    disagreement, tiny = compared(runs, "macro_f1").cautions
    assert "blind is 2.0 points ahead in accuracy, and keen 31.6 in macro-F1" in disagreement
    assert "(稀) it is -2.5 points" in tiny


def test_each_variant_gets_its_difference_from_the_reference():
    runs = seeded("full", [0.9, 0.9]) + seeded("bare", [0.8, 0.8]) + seeded("more", [0.9, 0.901])
    comparison = compared(runs, reference="full")
    gaps = {g.model: g.from_reference for g in comparison.models}
    assert (gaps["full"], gaps["bare"].verdict, gaps["more"].verdict) == (
        None,
        "worse",
        "cannot tell",
    )
    assert comparison.verdict[0].startswith("bare is 10.0 points worse than full")


def test_data_sizes_tell_from_how_many_rows_the_costly_model_pays():
    runs = []
    for size, accuracy in {100: 0.6, 300: 0.8, 1000: 0.9, 3000: 0.95}.items():
        runs += seeded("bert", [accuracy] * 2, size=size, seconds=99, dev=accuracy)
        runs.append(run("tfidf_lr", None, answers(0.8, 1), size=size, dev=size))
    comparison = compared(runs)
    verdicts = [size.pair.verdict for size in comparison.sizes]
    assert verdicts == ["worse", "cannot tell", "better", "better"]
    assert comparison.verdict[0].startswith("BERT pays from 1,000 training rows")


def test_among_many_rows_only_the_best_meets_the_rest():
    runs = [run("lr", None, answers(0.7 + n / 100), lr=str(n), dev=n) for n in range(12)]
    assert {pair.a_name for pair in compared(runs, every_group=True).pairs} == {"lr lr=11"}


def test_an_unknown_metric_is_refused():
    with pytest.raises(UserError, match="Did you mean accuracy"):
        compared(seeded("bert", [0.7]), "acuracy")


def test_losers_of_the_tuning_do_not_take_the_winners_verdict():
    runs = [*seeded("bert", [0.95] * 3), run("tfidf_lr", None, answers(0.8), dev=0.1)]
    runs += [run("bert", 0, answers(0.96), lr=str(n), dev=0.6) for n in range(2, 12)]
    comparison = compared(runs, every_group=True)
    assert comparison.verdict[0].startswith("bert lr=1 is 15.0 points better than TF-IDF/LR")


def test_one_study_swept_with_two_models_keeps_them_apart():
    runs = [replace(r, variants=("plain",)) for r in seeded("lstm", [0.9, 0.9])]
    runs += [replace(run("lr", None, answers(0.8), lr=n), variants=(n,)) for n in ("plain", "bare")]
    comparison = compared(runs, reference="plain")
    assert {g.model for g in comparison.models} == {"plain (lstm)", "plain (lr)", "bare (lr)"}
    assert comparison.reference == "plain (lstm)"


def test_a_rare_class_is_judged_by_its_own_rows_and_finding_it_is_no_collapse():
    gold = ["差"] * 4 + ["好"] * 996
    runs = [
        run("keen", None, ["差"] * 14 + gold[14:], gold=gold),
        run("idle", None, ["好"] * 1000, gold=gold),
    ]
    comparison = compared(runs, "recall/差")
    assert (comparison.pairs[0].p, comparison.pairs[0].rows_needed > 1250) == (1 / 8, True)
    assert [group.model for group in comparison.models if group.collapsed] == ["idle"]
