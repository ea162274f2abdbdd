import json
import random
from collections import Counter
from dataclasses import replace
from itertools import chain, combinations

import pytest
from hypothesis import given, settings, strategies as st
from rapidfuzz import distance, process
from samples import plan, write_csv

import duibi
from duibi.analysis import audit_dataset
from duibi.data import Example
from duibi.data.cutting import Cut
from duibi.data.near_copies import SIMILARITY, NearCopies
from duibi.store.store import Store

ALPHABET = [chr(0x5E00 + n) for n in range(300)]


def texts(count, seed=0, lengths=(14, 30)):
    draw = random.Random(seed)
    return ["".join(draw.choices(ALPHABET, k=draw.randint(*lengths))) for _ in range(count)]


def copied(count, labels="甲乙", seed=0):
    """Coin-flip labels, and five copies of each text. Its first six characters tell a text."""
    draw = random.Random(seed)
    rows = [Example(text, draw.choice(labels)) for text in texts(count, seed)]
    return [
        replace(e, text=e.text[:n] + p + e.text[n:])
        for e in rows
        for n, p in enumerate("啊吧呢哦呀", 6)
    ]


def near(new, known):
    keys = [[row.key for row in rows] for rows in (new, known)]
    found = NearCopies([new, known], keys).among(keys[0], set(keys[1]))
    return [key in found for key in keys[0]]


def straddling(splits, name=lambda row: row.text[:6]):
    names = [set(map(name, rows)) for rows in splits.values()]
    return set().union(*(first & second for first, second in combinations(names, 2)))


def test_copies_with_coin_flip_labels_score_as_a_coin_does(project):
    data = f"data.train={write_csv(project / 'copies.csv', copied(300))}"
    run = duibi.train(data)
    assert (run.seen, run.rows["test"]) == ({}, pytest.approx(150, abs=10))
    assert run.metrics["test/accuracy"] == pytest.approx(0.5, abs=0.2)
    with Store.open().artifact(Store.open().find(run.hash), "predictions_test.jsonl") as file:
        groups = Counter(json.loads(line)["group"] for line in file.read_text("utf-8").splitlines())
    assert set(groups.values()) == {5}  # so the verdict counts each text once
    assert plan(data, "data.near_copies=false").dataset.seen["near"] > 140


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["random", "group"]), st.sampled_from([None, 3]))
def test_no_copies_straddle_a_cut_whatever_the_order_of_the_file(seed, by, folds):
    rows = [replace(e, group=str(n)) for n, e in enumerate(copied(40, "甲乙丙", seed))]
    shuffled = random.Random(seed).sample(rows, len(rows))
    splits, again = (Cut({"train": r}, by, seed, True).splits(folds) for r in (rows, shuffled))
    assert Counter(chain(*splits.values())) == Counter(rows)
    assert all(splits.values())
    assert not straddling(splits)
    assert list(map(set, splits.values())) == list(map(set, again.values()))


def test_the_split_of_near_copies_never_moves(project):
    """Stored runs are reproduced by cutting their file again."""
    data = f"data.train={write_csv(project / 'copies.csv', copied(60))}"
    hashes = [plan(data, *more).hash[:16] for more in ([], ["data.folds=3", "data.fold=1"])]
    assert hashes == ["caddbb198c14982f", "b7f887ed83f93162"]


def test_many_small_classes_of_copies_still_get_a_test_split():
    splits = Cut({"train": copied(120, ALPHABET[:30])}, "random", 0, True).splits()
    assert not straddling(splits)
    assert len(splits["test"]) >= 20


def test_a_chain_of_short_texts_does_not_swallow_its_class():
    rows = [Example("".join(ALPHABET[n : n + 8]), "链") for n in range(200)]
    rows += [Example(text, "散") for text in texts(200)]
    cut = Cut({"train": rows}, "random", 0, True)
    assert len(cut.copies.links) >= 199
    for part, size in zip(cut.splits().values(), (140, 40, 20), strict=True):
        assert Counter(e.label for e in part)["链"] == pytest.approx(size, abs=10)


def test_a_text_that_every_group_has_does_not_make_them_one():
    rows = [Example(text, "甲乙"[n % 2], group=str(n // 10)) for n, text in enumerate(texts(400))]
    rows += [Example("好吃", "甲", group=str(n)) for n in range(40)]
    splits = Cut({"train": rows}, "group", 0, True).splits()
    assert [len(part) for part in splits.values()] == [308, 88, 44]
    assert not straddling(splits, lambda row: row.group)


def test_near_copies_are_found_as_comparing_all_pairs_finds_them():
    draw = random.Random(0)

    def edited(text):
        characters = list(text)
        for _ in range(draw.randint(1, 1 + len(text) // 5)):
            at = draw.randrange(len(characters))
            characters[at : at + draw.randint(0, 1)] = draw.choices(ALPHABET, k=draw.randint(0, 2))
        return "".join(characters)

    known = texts(3000, lengths=(8, 80))
    new = [text for text in map(edited, known[:500]) if text not in known]
    similarity = process.cdist(new, known, scorer=distance.Indel.normalized_similarity, dtype=float)
    expected = similarity.max(axis=1) >= SIMILARITY
    found = near(list(map(Example, new)), list(map(Example, known)))
    assert not (found & ~expected).any()
    assert 250 < 0.99 * expected.sum() <= sum(found) < len(new)


def test_each_text_of_a_row_must_be_near_and_markup_and_last_particles_do_not_count():
    [passage], (question, other) = texts(1, lengths=(300, 300)), texts(2, seed=1)
    known = [Example(passage, text_pair=question)]
    new = [Example(passage[1:], text_pair=text) for text in (question[1:], other)]
    assert near(new, known) == [True, False]
    link = " http://example.com/a/long/address/that/all/of/them/have"
    new = list(map(Example, ["真快呢", f"太慢{link}", "<b>好吃</b>"]))
    assert near(new, list(map(Example, ["真快啊", f"好吃{link}"]))) == [True, False, True]


def test_each_unfair_row_of_a_given_test_file_counts_as_seen(project):
    own = texts(60)
    rows = {"train": own[:40], "dev": own[40:50]}
    rows["test"] = [own[0], f"就{own[1]}", own[40], f"就{own[41]}", *own[50:]]
    for split, part in rows.items():
        shops = ["老店" if text in (own[2], own[50]) else text for text in part]
        lines = [f"{text},{'甲乙'[n % 2]},{shops[n]}" for n, text in enumerate(part)]
        (project / f"{split}.csv").write_text("\n".join(["text,label,shop", *lines]), "utf-8")
    given = [f"data.{split}={split}.csv" for split in rows] + ["data.text=text", "data.group=shop"]
    dataset = plan(*given).dataset
    assert dataset.leaks["test"] == ["repeat", "near", "dev", "dev", "group", *[None] * 9]
    assert audit_dataset(dataset).seen == {"repeat": 1, "near": 1, "dev": 2, "group": 1}
    assert plan(*given, "data.dev=test.csv").dataset.leaked["test"] == [True] * 14


def test_by_time_a_later_copy_counts_as_seen(project):
    own = texts(50)
    own[-1] = f"就{own[0]}"
    lines = [f"{text},{'甲乙'[n % 2]},{1970 + n}-01-05" for n, text in enumerate(own)]
    (project / "dated.csv").write_text("\n".join(["text,label,day", *lines]), "utf-8")
    dataset = plan("data.train=dated.csv", "data.time=day").dataset
    assert dataset.leaks["test"] == [None] * 4 + ["near"]
