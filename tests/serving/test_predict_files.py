import csv
import io
import json
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice

import numpy as np
import openpyxl
import pandas as pd
import pytest
from samples import plan, reviews, write_csv

import duibi
from duibi.config.frames import as_overrides
from duibi.serving import predictor as prediction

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


def test_json_lines_keep_the_users_fields_as_they_were(run, project):
    lines = [
        '{"text": "很好吃", "n": 7, "ok": true, "no": null, "price": 1.10, "id": "007"}',
        '{"text": "太难吃", "user": {"tags": [1, {"a": 2e3}]}, "half": "\\ud83d"}',
    ]
    (project / "new.jsonl").write_text("\n".join(lines), encoding="utf-8")
    duibi.predict_file(run, "new.jsonl", "out.jsonl")
    written = (project / "out.jsonl").read_text("utf-8").splitlines()
    assert [line.partition(', "prediction": ')[0] + "}" for line in written] == lines
    row = {"text": "很好吃", "n": 7, "ok": True, "user": {"tags": [1]}, "no": None}
    pd.DataFrame([row]).to_parquet("new.parquet")
    duibi.predict_file(run, "new.parquet", "other.jsonl")
    assert json.loads((project / "other.jsonl").read_bytes()).items() > row.items()


def test_python_takes_what_people_pass_or_refuses_it(run):
    predictor, texts = duibi.predictor(run), ["很好吃", "666", ""]
    frame = pd.DataFrame({"id": [1, 2, 3], "text": texts})
    for given in (
        [["很好吃"], (666,), [None]],
        pd.Series(["很好吃", 666.0, pd.NA]),
        frame[["text"]].to_numpy(),
        frame.to_dict("records"),
        frame.to_dict("list"),
        map(duibi.data.Example, texts),
    ):
        assert [example.text for example in predictor(given)] == texts
    for given in (
        [b"a"],
        [["甲", "乙", "丙"]],
        [[["甲"]]],
        [[]],
        [True],
        {"甲"},
        {"text": "甲"},
        7,
    ):
        with pytest.raises(duibi.UserError, match=r"^texts "):
            predictor(given)


def test_a_saved_model_knows_its_other_columns(project, cli):
    rows = pd.DataFrame([(e.text, "问" + e.text, e.label) for e in reviews(60)])
    rows.to_csv("both.csv", header=["正文", "问题", "类别"], index=False)
    rows[[1]].to_csv("asked.csv", header=["问题"], index=False)
    run = duibi.train("data.train=both.csv", "data.text=正文").hash
    assert "has no column 正文" in cli("predict", run, "asked.csv", code=2).err
    assert "reading text: 问题" in cli("predict", run, "asked.csv", "data.text=问题").err


def test_a_dataframes_numbers_are_not_rounded(project):
    frame = pd.DataFrame({"text": [e.text for e in reviews(40)], "label": np.arange(1, 41) / 3e12})
    for typed in (frame, frame.astype({"label": "float32"})):
        typed.to_csv("small.csv", index=False)
        typed.to_parquet("small.parquet")
        with as_overrides([], typed) as overrides:
            sources = overrides, ["data.train=small.csv"], ["data.train=small.parquet"]
            assert len({plan("task=regress", *each).hash for each in sources}) == 1


def test_kept_rows_are_read_without_the_settings_of_their_file(project):
    rows = [{"text": f"😀张三{e.text}", "label": [[2, 4, "PER"]]} for e in reviews(20)]
    (project / "marked.json").write_text(json.dumps(rows), "utf-8")
    given = "data.offsets=utf16", "data.encoding=big5", "data.keep_rows=true"
    assert duibi.reproduce(duibi.train("task=tag", "data.train=marked.json", *given)).match
    marks = pd.DataFrame(
        {"text": [e.text for e in reviews(60)], "a": [1, 0, 0] * 20, "b": [0, 1, 0] * 20}
    )
    assert duibi.reproduce(duibi.train("data.label=[a,b]", data=marks)).match
