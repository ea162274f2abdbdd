"""Workbooks, Parquet, folders and Hugging Face datasets."""

import datetime
import gzip

import openpyxl
import pandas
import pytest
import xlwt
from samples import read, reviews

import duibi
from duibi.data import DataSettings, Example, load_dataset
from duibi.errors import UserError

ROWS = reviews(60)
CELLS = [("评论", "标签"), *((row.text, row.label) for row in ROWS)]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_same_rows_in_any_format_train_to_the_same_weights(project):
    frame = pandas.DataFrame(CELLS[1:], columns=CELLS[0])
    frame.to_csv("评论.csv", encoding="gbk")
    frame.to_parquet("评论.parquet")
    frame.to_json("评论.json", orient="table", force_ascii=False)
    (project / "评论.txt.gz").write_bytes(gzip.compress(frame.to_csv(sep="\t").encode("utf-16")))
    workbook(project / "really a workbook.csv", 说明=[["导出说明"]], 数据=[["十月"], [], *CELLS])
    old = xlwt.Workbook()
    sheet = old.add_sheet("一")
    for number, row in enumerate(CELLS):
        for column, cell in enumerate(row):
            sheet.write(number + 1, column + 1, cell)
    old.save("评论.xls")
    files = [*project.glob("评论.*"), project / "really a workbook.csv"]
    runs = [duibi.train(f"data.train={file}") for file in files]
    assert (len(runs), len({(run.hash, run.weights_sha256) for run in runs})) == (6, 1)
    assert [run.experiment for run in runs[:5]] == ["评论"] * 5


def test_a_workbooks_cells_read_as_excel_shows_them(tmp_path):
    rows = [["text", "label", "at"], [520, 1.0, datetime.date(2024, 1, 5)], ["a\r\nb", True, 45296]]
    reading = read(workbook(tmp_path / "a.xlsx", 一=rows), time="at")
    assert reading.examples == [Example("520", "1"), Example("a\nb", "TRUE")]
    assert {(e.time, e.line) for e in reading.examples} == {
        (datetime.datetime(2024, 1, 5), n) for n in (2, 3)
    }


def test_a_label_merged_over_rows_belongs_to_each(tmp_path):
    rows = [["label", "text"], ["好评", "甲"], [None, "乙"], ["差评", "丙"], [None, "丁"]]
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", 一=rows))
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    reading = read(tmp_path / "a.xlsx")
    assert ([e.label for e in reading.examples], reading.skipped) == (["好评", "好评", "差评"], [5])


def test_among_several_sheets_one_is_chosen_by_name_index_or_split(tmp_path):
    path = workbook(tmp_path / "a.xlsx", 一月=CELLS[:31], 二月=CELLS[:1] + CELLS[31:])
    with pytest.raises(
        UserError, match=r"several sheets: 一月, 二月\. Choose one with data\.sheet"
    ):
        read(path)
    assert read(path, sheet="二月").examples == read(path, sheet=1).examples == ROWS[30:]
    both = DataSettings(train=str(path), test=str(path), sheet=["一月", "二月"])
    assert load_dataset(both).splits["test"] == ROWS[30:]
    path = str(workbook(tmp_path / "b.xlsx", 测试集=CELLS[:5], 训练集=CELLS[:1] + CELLS[5:]))
    assert load_dataset(DataSettings(train=path, test=path)).splits["test"] == ROWS[:4]


def test_a_folder_for_each_class(tmp_path):
    for number, row in enumerate(ROWS):
        (tmp_path / row.label).mkdir(exist_ok=True)
        encoding = "gbk" if number % 3 else "utf-8-sig"
        (tmp_path / row.label / f"{number}.txt").write_text(f"{row.text}\n", encoding=encoding)
    (tmp_path / "好评/.DS_Store").write_bytes(b"\0\xff")
    assert set(read(tmp_path).examples) == set(ROWS)


def test_a_hugging_face_dataset_has_its_classes_by_name(project, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(project / "cache"))
    monkeypatch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "false")
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_list([row.content() for row in ROWS]).class_encode_column("label")
    datasets.DatasetDict(train=rows, test=rows.select(range(9))).save_to_disk("saved")
    rows.to_parquet("repository/train.parquet")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", project / "cache")
    for source in ("saved", "hf:repository", "repository/train.parquet"):
        assert load_dataset(DataSettings(train=source)).readings["train"].examples == ROWS
    assert load_dataset(DataSettings(train="saved", test="saved")).splits["test"] == ROWS[:9]
    assert duibi.train(data=rows).hash == duibi.train("data.train=saved").hash
