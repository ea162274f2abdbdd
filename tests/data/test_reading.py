import csv
import gc
import gzip
import json
import zipfile

import pandas
import pytest
from hypothesis import given, strategies as st
from samples import plan, read, reviews, write_csv

from duibi.data import Columns, DataSettings, Example, Inputs, limits, load_dataset
from duibi.data.formats import Expected
from duibi.data.inputs import open_sheet
from duibi.errors import UserError

ROWS = reviews(30)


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
        "外卖评论,,\n导出时间,2024-01-05,张三\n编号,评论,标签\n" + lines("{n},{text},{label}\n"),
        "text,label\n"
        + lines("{text},{label}\n", ROWS[:9])
        + "\ufefftext,label\n"
        + lines("{text},{label}\n", ROWS[9:]),
        lines("{label} {text}\n"),
        lines("{text}  {label}\r"),
        lines("__label__{label} {text}\n"),
        lines("{text}\t__label__{label}\n"),
        "```json\n// 导出\n" + lines('{{"text": "{text}", "label": "{label}"}}\n') + "```",
        lines("{n}_!_{label}_!_{text}\n"),
        lines("{label}\x01{text}\n"),
        "["
        + lines('\n {{"text": "{text}",\n  "meta": {{"label": ["{label}"]}}}},').rstrip(",")
        + "]",
        '{"code": 0, "data": {"list": ['
        + lines('{{"text": "{text}", "label": "{label}"}},').rstrip(",")
        + "]}}",
    ],
    ids=[
        *("csv", "tsv", "own names", "title", "constant column", "no header", "json lines"),
        *("title of several cells", "joined files", "label first", "label last", "fasttext"),
        *("fasttext last", "fenced", "toutiao", "hive", "json array", "json reply"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16", "utf-16-le"])
def test_the_same_rows_however_they_are_saved(tmp_path, text, encoding):
    assert read(written(tmp_path, text, "misleading.json", encoding)).examples == ROWS


CELLS = st.text("好差a1,\"'\n;|\t =[{", max_size=8)
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "quoted": lambda frame, path: frame.to_csv(path, index=False, sep=";", quoting=csv.QUOTE_ALL),
    "gzip": lambda frame, path: frame.to_csv(path, index=False, compression="gzip"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
    **{
        orient: lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split")
    },
}


@pytest.mark.parametrize("writer", WRITERS)
@given(st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[CELLS] * n), min_size=2)))
def test_what_pandas_writes_reads_back_cell_for_cell(tmp_path_factory, writer, cells):
    rows = [[*row, f"类{number % 2}"] for number, row in enumerate(cells)]
    names = [*(f"列{n}" for n in range(len(cells[0]))), "label"]
    WRITERS[writer](
        pandas.DataFrame(rows, columns=names), path := tmp_path_factory.getbasetemp() / "t"
    )
    sheet = open_sheet(path, Expected(wanted=Columns(header=True)))
    assert [sheet.names, *(record.cells for record in sheet)] == [names, *rows]


@given(
    texts=st.lists(st.text('好差a,"\n; ', min_size=1).map(lambda t: f"文{t}本"), min_size=1),
    delimiter=st.sampled_from(",\t;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_reads_back(tmp_path_factory, texts, delimiter, quoting):
    rows = [Example(text, str(n % 2)) for n, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / "table.csv"
    assert read(write_csv(path, rows, delimiter=delimiter, quoting=quoting)).examples == rows


@pytest.mark.parametrize("encoding", ["gb18030", "utf-8", "utf-16"])
def test_a_file_longer_than_any_sample_reads_whole(tmp_path, encoding):
    rows = [Example(f"review {n} " * 9 + "ok", "a") for n in range(12_000)]
    rows += [Example(f"{n}很好吃，上门快，" * 9, "b") for n in range(9000)]
    objects = json.dumps([example.content() for example in rows], ensure_ascii=False)
    for text in ("text,label\n" + lines("{text},{label}\n", rows), objects):
        assert read(written(tmp_path, text, encoding=encoding)).examples == rows


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("count", [1, 30])
def test_noisy_text_is_still_text(tmp_path, encoding, count):
    rows = [Example(f"{row.text}~~~★★★@@##^_^", row.label) for row in ROWS[:count]]
    text = "text,label\n" + lines("{text},{label}\n", rows)
    assert read(written(tmp_path, text, encoding=encoding)).examples == rows


@pytest.mark.parametrize(
    "text",
    [
        "Q1,Q2,评论,标签\n" + lines("{n},{n},{text},{label}\n"),
        "评论,标签,备注\n" + lines("{text},{label},备注\n"),
        "导出时间,2024-01-05\n反馈,结果\n" + lines("{text},{label}\n"),
        "说明\n" * 6 + "text,label\n" + lines("{text},{label}\n"),
        "id,label,text\n" + lines("{n},__label__{label},{text}\n"),
        '"text", "label"\n' + lines('"{text}", "{label}"\n'),
        "text\tlabel\n" + "".join(f"{n}\t{e.text}\t{e.label}\n" for n, e in enumerate(ROWS, 1)),
        lines(
            '{{"_id": "a{n}", "by": "甲", "_source": {{"text": "{text}", "label": "{label}"}}}}\n'
        ),
        lines('{{"note": "{text}", "label": "{label}", "sentences": ["a{n}"]}}\n'),
        pandas.DataFrame([(row.text, row.label) for row in ROWS]).to_json(),
    ],
    ids=lambda text: text[:12],
)
def test_lookalikes_do_not_mislead(tmp_path, text):
    assert read(written(tmp_path, text)).examples == ROWS


@pytest.mark.parametrize("quote", ['"', '\\"'])
def test_a_bad_quote_in_a_file_that_quotes_everything_makes_no_class(tmp_path, quote):
    text = lines('"{text}","{label}"\n') + f'"叫{quote}好{quote}的","好评"\n'
    assert read(written(tmp_path, text)).examples == [*ROWS, Example('叫"好"的', "好评")]


def test_a_cell_whose_lines_look_like_rows_stays_whole_in_a_strict_file(tmp_path):
    rows = [
        ("1", "优点\n1,味道好\n0,送得快"),
        ("0", "慢,贵"),
        *(("01"[n % 2], f"文{n}") for n in range(9)),
    ]
    pandas.DataFrame(rows, columns=["label", "text"]).to_csv(tmp_path / "a.csv", index=False)
    assert [(e.label, e.text) for e in read(tmp_path / "a.csv").examples] == rows


def test_a_label_before_a_text_with_one_comma(tmp_path):
    rows = [Example(f"film {n}, take {n}", "01"[n % 2]) for n in range(20)]
    assert read(written(tmp_path, lines("{label} {text}\n", rows))).examples == rows


@pytest.mark.parametrize("count", [30, 40_000])
def test_a_broken_character_is_named_by_its_line(tmp_path, count):
    rows = lines("{text},{label}\n", ROWS * (count // 30)).encode()
    (tmp_path / "a.csv").write_bytes(rows + "好吃".encode()[:-1] + b",1\n")
    with pytest.raises(UserError, match=f"line {count // 30 * 30 + 1} is not utf-8"):
        read(tmp_path / "a.csv")


def test_big5(tmp_path):
    rows = [
        Example(f"這家飯店的房間很乾淨，第{n}次來", "滿意" if n % 2 else "失望") for n in range(9)
    ]
    assert (
        read(written(tmp_path, lines("{text},{label}\n", rows), encoding="cp950")).examples == rows
    )


@pytest.mark.parametrize("pattern", ["{label},{text}\n", "{text},{label}\n"])
def test_unquoted_commas_stay_in_the_text_beside_a_label(tmp_path, pattern):
    rows = [*ROWS, Example("好吃,便宜,快", "好评")]
    assert read(written(tmp_path, lines(pattern, rows))).examples == rows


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
    rows = reviews(40, labels=("TRUE", "False", "True", "\\N"))
    settings = plan(f"data.train={write_csv(tmp_path / 'rows.csv', rows)}").settings
    assert load_dataset(settings.data).labels == ["False", "True"]


def test_rows_without_text_or_label_are_counted(tmp_path, caplog):
    path = written(tmp_path, "text,label\n,好评\n还行,\n" + lines("{text},{label}\n"))
    with caplog.at_level("INFO", "duibi"):
        load_dataset(DataSettings(train=str(path)))
    assert "read 32 rows" in caplog.text
    assert "skipped 2 with no text or no label (lines 2, 3)" in caplog.text


def test_columns_by_name_or_index(tmp_path):
    path = written(tmp_path, "标题,正文,类别\n" + lines("标题{n},{text},{label}\n"))
    assert read(path, text="正文").examples == read(path, text=1, label=2).examples == ROWS


def test_columns_can_be_joined(project, cli):
    written(project, "标题,正文,类别\n" + lines("标题{n},{text},{label}\n") + ",只有正文,好评\n")
    examples = read(project / "rows.csv", text=["标题", 1]).examples
    assert (examples[0].text, examples[-1].text) == (f"标题0\n{ROWS[0].text}", "只有正文")
    run = cli("train", "data.train=rows.csv", "data.text=[标题,正文]", "--json").json
    assert cli("predict", run["hash"], "rows.csv", "--json").lines[0]["text"] == examples[0].text


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("text\n", "{text}\n"),
        ("", "{text}\n"),
        ("id,text\n", "{n},{text}\n"),
        ("text,label\n", "{text},\n"),
        ("text,店\n", "{text},甲\n"),
    ],
)
def test_a_test_file_may_have_no_labels(tmp_path, header, pattern):
    train = write_csv(tmp_path / "train.csv", reviews(60, seed=1))
    test = written(tmp_path, header + lines(pattern))
    dataset = load_dataset(DataSettings(train=str(train), test=str(test)))
    assert dataset.splits["test"] == [Example(row.text) for row in ROWS]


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
        ("text,label\n" + lines("{text},{label}\n") + "好,很好,好\n", "3 cells on line 32"),
        ("text,label\n" + lines("{text},好评\n"), "one class only"),
        ("text,label\n" + lines("{text},{n}\n", reviews(80)), "looks like an ID"),
        ("text,label\n好,1\n差,0\n", "too few"),
        ('{"text": "好", "label": 1}\n{"text": \n', "line 2"),
        ('{"text": ' + "[" * 100_000, "nested too deeply"),
        ("[" * 100_000 + "]" * 100_000, "nested too deeply"),
        ('{"text": "好", "label": ' + "[" * 200 + "]" * 200 + "}", "nested too deeply"),
        ('[{"text": "好", "label": 1},\n', "ends too soon"),
        ("text,label\n" + lines("{text},{n}\n"), "looks like an ID"),
        ("text,用户ID\n" + "".join(f"文{n},{n // 2}\n" for n in range(300)), "like the label"),
        ("text,label\n" + "".join(f"文{n},{n // 2}\n" for n in range(10_002)), "limit is 5,000"),
        (
            "text,label\n好,1\n" + "长" * 1_000_001 + ",0\n",
            "1,000,000 characters, the limit, on line 3",
        ),
        ('{"label": 1, "text": "' + "长" * 1_000_001 + '"}', "1,000,000 characters"),
        ("<html><body><table><tr><td>好</td></tr></table>", "web page"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"data\.train=.*rows\.csv .*{message}"):
        load_dataset(DataSettings(train=str(written(tmp_path, text))))
    assert gc.isenabled()


def test_a_binary_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", lines("{text},{label}\n"))
    with pytest.raises(UserError, match="not a workbook"):
        read(tmp_path / "rows.xlsx")


def test_a_damaged_or_oversized_archive_is_refused(tmp_path, monkeypatch):
    packed = gzip.compress(lines("{text},{label}\n").encode())
    (tmp_path / "cut.gz").write_bytes(packed[:-20])
    with pytest.raises(UserError, match="damaged gzip"):
        read(tmp_path / "cut.gz")
    monkeypatch.setattr(limits, "FILE_BYTES", len(packed) + 1)
    (tmp_path / "large.gz").write_bytes(packed)
    with pytest.raises(UserError, match="the limit"):
        read(tmp_path / "large.gz")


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
        ("new.txt", "编号,意见\n1,好吃\n", ["好吃"]),
        ("new.txt", "好评 很 好\n差评 很 差\n", ["很 好", "很 差"]),
        (
            "new.txt",
            "the food\nthe rider\nthe box\nthe soup\n",
            ["the food", "the rider", "the box", "the soup"],
        ),
        ("new.csv", "很好吃,好评\n慢,差评\n贵,差评\n凉,差评\n咸,差评\n", ["很好吃", *"慢贵凉咸"]),
        ("new.txt", "好\n评价,五星\n慢\n贵\n", ["好", "评价,五星", "慢", "贵"]),
        ("new.txt", '["赞"]真好\n慢\n', ['["赞"]真好', "慢"]),
        ("new.jsonl", '{"意见": "好吃", "entities": [{"意见": "吃"}]}', ["好吃"]),
        ("new.json", '["好吃", "", "太慢"]', ["好吃", "", "太慢"]),
    ],
)
def test_every_row_of_a_file_to_predict_on_is_kept(tmp_path, name, text, expected):
    path = written(tmp_path, text, name)
    inputs = Inputs(path, name, DataSettings().expected("new", Columns("意见"), ["好评", "差评"]))
    assert [example.text for example, _ in inputs] == expected
