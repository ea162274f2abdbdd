import csv
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import reviews, write_csv

from duibi.data import Columns, DataSettings, Example, load_dataset, read_texts
from duibi.data.reading import labelled_examples
from duibi.data.table import read_table
from duibi.errors import UserError

ROWS = reviews(30)


def read(path, **columns):
    return labelled_examples(read_table(path), Columns(**columns))


def written(tmp_path, text, name="rows.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def lines(pattern, rows=ROWS):
    return "".join(pattern.format(text=e.text, label=e.label, n=n) for n, e in enumerate(rows))


@pytest.mark.parametrize(
    "text",
    [
        "text,label\n" + lines("{text},{label}\n"),
        "label\ttext_a\r\n" + lines("{label}\t{text}\r\n"),
        "编号;意见;结果\n" + lines("{n};{text};{label}\n"),
        "十月导出\n\n评论,标签,\n" + lines("{text}, {label} ,\n,,\n"),
        lines("to category\t{text}\t{label}\n"),
        lines("{label},{text}\n"),
        lines('{{"id": {n}, "sentence": "{text}", "label": "{label}", "tags": []}}\n'),
    ],
    ids=["csv", "tsv", "own names", "title", "constant column", "no header", "json lines"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
def test_the_same_rows_however_they_are_saved(tmp_path, text, encoding):
    assert read(written(tmp_path, text, "misleading.json", encoding)).examples == ROWS


@given(
    texts=st.lists(st.text('好差a,"\n; ', min_size=1).map(lambda t: f"文{t}本"), min_size=1),
    delimiter=st.sampled_from(",\t;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, texts, delimiter, quoting):
    rows = [Example(text, str(n % 2)) for n, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    assert read(write_csv(path, rows, delimiter=delimiter, quoting=quoting)).examples == rows


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize(
    "texts",
    [
        ['"开头有引号', "普通的一行", '结尾有引号"'],
        ['"没有收尾', "普通的一行"],
        ['"引用"之后还有话'],
    ],
)
def test_stray_quotes_swallow_no_rows(tmp_path, delimiter, texts):
    rows = ROWS + [Example(text, "好评") for text in texts] + reviews(4, seed=1)
    text = f"label{delimiter}text\n" + lines("{label}" + delimiter + "{text}\n", rows)
    assert read(written(tmp_path, text)).examples == rows


def test_cells_stay_text(tmp_path):
    labels = ["01", "1", "None", "NA", "null", "1.10"]
    rows = [Example(text, label) for text, label in zip(labels[::-1], labels, strict=True)]
    assert read(write_csv(tmp_path / "rows.csv", rows)).examples == rows


def test_json_numbers_stay_as_typed(tmp_path):
    path = written(tmp_path, '{"text": "甲", "label": 1.10}\n{"text": "\\ud83d", "label": true}\n')
    assert read(path).examples == [Example("甲", "1.10"), Example("?", "true")]


def test_a_spreadsheets_point_zero_makes_no_new_class(tmp_path):
    rows = reviews(40, labels=("1", "2.0", "1.0"))
    dataset = load_dataset(DataSettings(train=str(write_csv(tmp_path / "rows.csv", rows))))
    assert dataset.labels == ["1", "2.0"]


def test_rows_without_text_or_label_are_counted(tmp_path, caplog):
    path = written(tmp_path, "text,label\n,好评\n还行,\n" + lines("{text},{label}\n"))
    with caplog.at_level("INFO", "duibi"):
        load_dataset(DataSettings(train=str(path)))
    assert "read 32 rows" in caplog.text
    assert "skipped 2 with no text or no label (lines 2, 3)" in caplog.text


def test_columns_by_name_or_index(tmp_path):
    path = written(tmp_path, "标题,正文,类别\n" + lines("标题{n},{text},{label}\n"))
    assert read(path, text="正文").examples == read(path, text=1, label=2).examples == ROWS


def test_dev_is_read_by_the_training_files_column_names(tmp_path):
    train = written(tmp_path, "意见,结果\n" + lines("{text},{label}\n", reviews(60, seed=1)))
    dev = written(tmp_path, "结果,备注,意见\n" + lines("{label},备注{n},{text}\n"), "dev.csv")
    assert load_dataset(DataSettings(train=str(train), dev=str(dev))).splits["dev"] == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("text,label\n", "no rows"),
        (lines("{text}\n"), "has one column"),
        ("标题,正文,类别\n" + lines("标题{n},{text},{label}\n"), "0: 标题, 1: 正文, 2: 类别"),
        ("text,label\n" + lines("{text},{label}\n") + "好,很好,好评\n", "3 cells on line 32"),
        ("text,label\n" + lines("{text},好评\n"), "one class only"),
        ("text,label\n" + lines("{text},{n}\n", reviews(80)), "looks like an ID"),
        ("text,label\n好,1\n差,0\n", "too few"),
        ('{"text": "好", "label": 1}\n{"text": \n', "line 2"),
        ('{"text": ' + "[" * 100_000, "nested too deeply"),
        (json.dumps([{"text": "好", "label": 1}], indent=2), "one JSON array"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"data\.train=.*rows\.csv .*{message}"):
        load_dataset(DataSettings(train=str(written(tmp_path, text))))


def test_a_binary_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", lines("{text},{label}\n"))
    with pytest.raises(UserError, match="not a text file"):
        read(tmp_path / "rows.xlsx")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("new.txt", '好吃,快\n\n"慢",差\n', ["好吃,快", "", '"慢",差']),
        ("new.txt", "好\n好\n好\n", ["好", "好", "好"]),
        ("new.txt", "差\n好\n好\n好\n", ["差", "好", "好", "好"]),
        ("new.txt", "好\n666\n", ["好", "666"]),
        ("new.csv", '意见\n"好吃,快"\n太慢\n', ["好吃,快", "太慢"]),
        ("new.csv", "review\n味道好,就是慢\n不错,下次再来\n", ["味道好,就是慢", "不错,下次再来"]),
        ("new.csv", "意见,备注\n好吃,甲\n,\n太慢,乙\n", ["好吃", "", "太慢"]),
        (
            "new.csv",
            "好吃极了,\n难吃死了,\n一般般吧,1\n还行吧,0\n",
            ["好吃极了", "难吃死了", "一般般吧", "还行吧"],
        ),
        ("new.csv", "编号,备注,意见\n1,甲,好吃\n2,乙,\n", ["好吃", ""]),
    ],
)
def test_every_row_of_a_file_to_predict_on_is_kept(tmp_path, name, text, expected):
    examples = read_texts(written(tmp_path, text, name), Columns(), like=Columns("意见"))
    assert [example.text for example in examples] == expected
