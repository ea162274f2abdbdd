import csv
import io
import json
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice

import openpyxl
import pytest
from samples import reviews, write_csv

import duibi
from duibi.runs import prediction

ROWS = [
    ["订单号", "text", "备注", "prediction"],
    ["110101199003074518", "很好吃\n下次再来", "=1+1", "-3.5"],
    ["007", "", "@某人", "12"],
    ["3", "太难吃", "http://a.cn", "2024-01-05"],
]


@pytest.fixture
def run(project):
    with (project / "new.csv").open("w", encoding="gbk", newline="") as file:
        csv.writer(file).writerows(ROWS)
    return duibi.train("data.train=reviews.csv").hash


def test_a_workbook_has_the_users_cells_as_text_and_the_prediction(run, cli):
    assert cli("predict", run, "new.csv", "--output", "结果.xlsx", "--json").json["rows"] == 3
    sheet = openpyxl.load_workbook("结果.xlsx").active
    assert [row[:5] for row in sheet.values] == [
        (*ROWS[0], "prediction (2)"),
        (*ROWS[1][:3], -3.5, "好评"),
        ("007", None, "@某人", 12, None),
        (3, *ROWS[3][1:3], datetime(2024, 1, 5), "差评"),
    ]
    assert sheet["C2"].data_type == "s"
    assert 0.5 < sheet["F2"].value <= 1


def test_a_csv_file_has_a_mark_and_no_formula(run, project):
    assert duibi.predict_file(run, "new.csv", "out/结果.csv") == 3
    content = (project / "out/结果.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(io.StringIO(content[3:].decode())))[1][:5] == [
        *ROWS[1][:2],
        "'=1+1",
        "-3.5",
        "好评",
    ]


def test_a_failure_leaves_the_earlier_output_and_the_input_is_never_replaced(run, project, cli):
    cli("predict", run, "new.csv", "-o", "a.xlsx")
    before = (project / "a.xlsx").read_bytes()
    (project / "long.txt").write_text("好\n" + "长" * 40_000, encoding="utf-8")
    assert "Excel holds 32,767" in cli("predict", run, "long.txt", "-o", "a.xlsx", code=2).err
    assert "write over an input" in cli("predict", run, "a.xlsx", "-o", "a.xlsx", code=2).err
    assert (project / "a.xlsx").read_bytes() == before
    assert "write over an input" in cli("predict", run, "new.csv", "-o", "reviews.csv", code=2).err


@pytest.mark.parametrize("arguments", [[], ["-"]])
def test_standard_input_is_a_table_or_a_text_on_each_line(
    run, project, cli, monkeypatch, arguments
):
    def texts(content):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content), "ascii"))
        return [line["text"] for line in cli("predict", run, *arguments, "--json").lines]

    assert texts("很好吃,便宜\n太难吃,贵\n".encode()) == ["很好吃,便宜", "太难吃,贵"]
    assert texts((project / "new.csv").read_bytes()) == [row[1] for row in ROWS[1:]]


def test_predictions_come_before_the_file_is_read_to_its_end(run, project, monkeypatch):
    monkeypatch.setattr(prediction, "in_chunks", partial(prediction.in_chunks, most=10))
    rows = "id,text,店\n" + "1,很好吃,甲\n2,太难吃,乙\n" * 1500 + "3,多,一,格\n"
    (project / "late.csv").write_text(rows, encoding="utf-8")
    predictor = duibi.predictor(run)
    found = predictor.on_examples(predictor.read(project / "late.csv", "late.csv"))
    assert [example.label for example in islice(found, 2)] == ["好评", "差评"]
    with pytest.raises(duibi.UserError, match=r"late\.csv has 4 cells on line 3002"):
        list(found)


def test_a_key_that_only_a_late_row_has_is_written_back(run, project):
    rows = [{"text": "很好吃"}] * 2500 + [{"text": "太难吃", "备注": "迟到"}]
    (project / "new.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    duibi.predict_file(run, "new.jsonl", "out.jsonl")
    last = json.loads((project / "out.jsonl").read_bytes().splitlines()[-1])
    assert (last["备注"], last["prediction"]) == ("迟到", "差评")


def test_only_an_earlier_output_is_replaced_and_a_value_has_no_chance(project, cli):
    scored = [replace(row, label=str(len(row.text))) for row in reviews(60)]
    run = duibi.train("task=regress", f"data.train={write_csv(project / 'scores.csv', scored)}")
    for _ in range(2):
        cli("predict", run.hash, "scores.csv", "-o", "out.csv")
    header = (project / "out.csv").read_text("utf-8-sig").splitlines()[0]
    assert header.split(",")[2:] == ["prediction"]
    for last in ("prediction", "churn_probability"):
        (project / "theirs.csv").write_text(content := f"id,{last}\n1,0.5\n2,0.1\n", "utf-8")
        cli("predict", run.hash, "scores.csv", "-o", "theirs.csv", code=2)
        assert (project / "theirs.csv").read_text("utf-8") == content
