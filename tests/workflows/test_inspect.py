import random
from pathlib import Path

import pandas
import pytest
from samples import reviews, write_csv

import duibi
from duibi.data import Example
from duibi.data.label_leakage import leaks_label

LONG = "房间很干净，前台的服务态度也很好，早餐种类丰富，下次出差还会选择这家酒店"
SPLITS = ["data.train=train.csv", "data.dev=dev.csv", "data.test=test.csv", "model=lstm"]


@pytest.fixture
def flawed(project):
    train = [("物流很快！", "好评"), (LONG, "好评"), ("一般般", "好评"), ("一般般。", "差评")]
    test = [("物流很快! ", "好评"), ("一般般", "好评"), (LONG.replace("也", "非常"), "好评")]
    test.append(("没见过的类", "中评"))
    write_csv(project / "train.csv", [Example(*row) for row in train] + reviews(40))
    write_csv(project / "dev.csv", [Example("还行吧龘", "好评")])
    write_csv(project / "test.csv", [Example(*row) for row in test])


def test_the_audit_gives_each_flaw_with_its_lines(flawed, cli):
    audit = cli("inspect", *SPLITS, "--json").json
    assert audit["rows"] == {"train": 44, "dev": 1, "test": 4}
    assert audit["labels"] == {"好评": 27, "差评": 21, "中评": 1}
    assert audit["seen"] == {"repeat": 2, "near": 1}
    assert audit["leaks"] == {"dev": 0, "test": 2}
    lines = {kind: found["lines"] for kind, found in audit["leak_lines"]["test"].items()}
    assert lines == {"exact": [[3, 4]], "reformatted": [[2, 2]], "near": [[4, 3]]}
    assert (audit["repeats"]["train"], audit["conflicts"]["train"]["lines"]) == (1, [[4, 5]])
    assert audit["missing_labels"] == {"train": ["中评"], "dev": ["差评", "中评"], "test": ["差评"]}
    assert (audit["lengths"]["max"], audit["tokens"]["unknown_share"]) == (len(LONG), 1)
    assert audit["suggested_max_len"] == audit["tokens"]["lengths"]["p95"]


def test_the_findings_print_before_training_and_are_stored(flawed, cli):
    shown = cli("inspect", *SPLITS).out
    ran = cli("train", *SPLITS[:-1])
    for finding in ("2 of the 4 test texts", "lines 4 and 5", "line 4 like 3", "wrong: '中评'"):
        assert finding in shown
        assert ran.err.index(finding) < ran.err.index("dev macro_f1")
    cli("compare", "--html", "report.html")
    assert "line 4 like 3" in Path("report.html").read_text(encoding="utf-8")


def test_the_suggested_max_len_is_the_one_that_auto_takes(project, small):
    run = duibi.train(*small["bert"], "epochs=1")
    assert duibi.inspect(*small["bert"]).suggested_max_len == duibi.show(run).training.max_len


def test_a_column_that_gives_the_label_away_is_named(project):
    draw = random.Random(0)
    rows = [
        {
            "id": number,
            "text": example.text,
            "label": example.label,
            "stars": draw.choice([4, 5] if example.label == "好评" else [1, 2]),
            "shop": draw.choice("甲乙丙"),
            "url": f"/{example.label}/{number}",
        }
        for number, example in enumerate(reviews(90))
    ]
    audit = duibi.inspect("model=lstm", data=pandas.DataFrame(rows))
    assert audit.giveaways == ["stars", "url"]
    assert not any(row["text"] in audit.model_dump_json() for row in rows)


def test_skewed_labels_or_repeated_texts_are_no_leakage():
    labels = ["a"] * 990 + ["b"] * 10
    assert not leaks_label(["same"] * 1000, labels, is_text=False)
    assert not leaks_label([f"文{n // 10}" for n in range(1000)], labels, is_text=True)


def test_a_column_like_a_shops_id_leads_to_data_group(project, cli):
    rows = [
        {
            "text": e.text,
            "label": e.label,
            "店铺": f"店{n % 30}",
            "stars": 1 + n % 2 * 3 + n % 4 // 2,
        }
        for n, e in enumerate(reviews(120))
    ]
    pandas.DataFrame(rows).to_csv("shops.csv", index=False)
    given = "data.train=shops.csv", "data.text=text", "data.label=label"
    assert "give data.group=店铺" in cli("train", *given).err
    advice = [each for each in duibi.compare().cautions if "data.group=" in each]
    assert [each.rpartition(" ")[2] for each in advice] == ["data.group=店铺."]
    assert duibi.inspect(*given, "data.group=店铺", "model=lstm").group_columns == []


def test_a_leaking_column_that_is_read_reaches_the_verdict(project):
    rows = [
        {"text": e.text, "label": e.label, "星": len(e.label) + (e.label == "好评")}
        for e in reviews(90)
    ]
    for text, is_told in (("text", False), ("[星,text]", True)):
        duibi.train(f"data.text={text}", f"name={is_told}", data=pandas.DataFrame(rows))
        assert (
            any("星 gives the label away" in each for each in duibi.compare().cautions) == is_told
        )


def test_shared_markup_is_named_and_is_no_near_leak(project):
    frame = '<div class="comment-body"><span style="color:red">{}</span></div>'
    write_csv(project / "a.csv", [Example(frame.format(e.text[:7]), e.label) for e in reviews(60)])
    audit = duibi.inspect("data.train=a.csv", "model=lstm")
    assert audit.marked_up == audit.rows["train"]
    assert audit.leak_lines["dev"].near.count <= 1
