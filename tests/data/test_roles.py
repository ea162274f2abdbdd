"""Which column is read as what, in train, dev, test and a file to predict on."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from samples import reviews

from duibi.data import DataSettings, Inputs, load_dataset
from duibi.data.split_files import read_split
from duibi.errors import UserError

TEXTS = [row.text for row in reviews(60)]
OLD, NEW = TEXTS[:40], TEXTS[40:]
BITS, WORDS = [0, 1] * 20, ["好评", "差评"] * 20
TITLES = [f"标题第{n}条" for n in range(40)]


def saved(path, columns):
    rows = len(next(iter(columns.values())))
    frame = pd.DataFrame({name: list(cells)[:rows] for name, cells in columns.items()})
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, index=False)
    return str(path)


@pytest.fixture(params=["csv", "jsonl"])
def read(request, tmp_path):
    def reading(train, other=None, split="test", **given):
        files = {"train": train} | ({split: other} if other else {})
        paths = {s: saved(tmp_path / f"{s}.{request.param}", each) for s, each in files.items()}
        new = paths.pop("new", None)
        own = DataSettings(**paths, **{"multi_label": "auto"} | given)
        first = read_split(own, "train", None, {})
        if new:
            plain = DataSettings(annotations=own.annotations)
            expected = plain.expected("new", first.columns, first.labels)
            return [e.text for e, _ in Inputs(tmp_path / new, "new", expected)]
        return read_split(own, split, first, {}) if other else first

    return reading


@pytest.mark.parametrize(
    "name", ["id", "annotator", "updated_by", "标注员", "批次", "meta.user_id"]
)
def test_bookkeeping_is_never_the_label(read, name):
    assert read({"意见": OLD, name: BITS, "结果": WORDS}).columns.label == "结果"
    assert read({"text": OLD, "label": BITS}, {"text": NEW, name: BITS}).columns.label is None
    with pytest.raises(UserError, match="no column that looks like the label"):
        read({"text": OLD, name: BITS})
    assert read({"text": OLD, name: BITS}, label=name).labels == {"0", "1"}


def test_row_numbers_are_no_labels_whatever_their_name(read):
    train = {"text": OLD, "label": [n % 15 for n in range(40)]}
    assert read(train, {"text": NEW, "n": range(20)}).columns.label is None


@pytest.mark.parametrize("name", ["vip", "category"])
def test_a_column_keeps_the_role_that_it_had_in_training(read, name):
    train, other = {"text": OLD, "y": BITS, name: BITS[::-1]}, {"text": NEW, name: BITS}
    reading = read(train, other, label="y")
    assert (reading.columns.label, reading.unread) == (None, [name])


def test_dev_does_not_take_a_flag_for_its_missing_label(read):
    with pytest.raises(UserError, match="no column that looks like the label"):
        read({"text": OLD, "label": BITS, "vip": BITS}, {"text": NEW, "vip": BITS}, "dev")


def test_test_labels_under_a_new_name_need_evidence(read):
    numbers, words = {"text": OLD, "结果": BITS}, {"text": OLD, "结果": WORDS}
    assert read(words, {"text": NEW, "gold": WORDS}).columns.label == "gold"
    assert read(numbers, {"text": NEW, "label": BITS}).columns.label == "label"
    assert read(words, {"text": NEW, "category": ["手机", "电脑"] * 10}).columns.label is None
    assert read(words, {"text": NEW, "prediction": WORDS}).columns.label is None
    with pytest.raises(UserError, match=r"vip, which may or may not .* data\.label=结果"):
        read(numbers, {"text": NEW, "vip": BITS})
    assert read(numbers, {"text": NEW, "vip": BITS}, label="结果").columns.label is None


@pytest.mark.parametrize(
    ("label", "rows", "is_scored"),
    [(0, 20, False), (-1, 2, False), ("待标注", 20, False), (0, 6, True), ("\\N", 20, False)],
)
def test_one_improbable_label_throughout_is_a_placeholder(read, label, rows, is_scored):
    test = {"text": NEW[:rows], "label": [label] * rows}
    reading = read({"text": OLD, "label": BITS}, test, no_label=["\\N"])
    assert [e.label is not None for e in reading.examples] == [is_scored] * rows


def test_one_label_throughout_is_real_where_training_has_little_else(read):
    train = {"text": OLD, "label": [1] + [0] * 39}
    assert read(train, {"text": NEW, "label": [0] * 20}).labels == {"0"}


@pytest.mark.parametrize(
    ("kind", "label", "placeholder"),
    [("values", range(40), 0), ("outputs", TITLES, "无"), ("options", "AB" * 20, "A")],
)
def test_other_tasks_have_placeholders_too(read, kind, label, placeholder):
    name = "answer" if kind == "options" else "target"
    options = {"A": ["甲"] * 40, "B": ["乙"] * 40}
    train = {"text": OLD, name: label} | options
    reading = read(train, {"text": NEW, name: [placeholder] * 20} | options, annotations=kind)
    assert {example.annotation for example in reading.examples} == {None}


@pytest.mark.parametrize("split", ["dev", "test", "new"])
@pytest.mark.parametrize("name", ["标题", "title", "备注", "留言"])
def test_nothing_doubtful_stands_in_for_the_trained_text(read, split, name):
    train = {"正文": OLD, "留言": [""] * 40, "label": WORDS}
    with pytest.raises(UserError, match=r"no column 正文.*data\.text=NAME"):
        read(train, {name: NEW, "label": WORDS}, split)


def test_a_usual_or_the_only_text_stands_in(read, caplog):
    train = {"review": OLD, "label": WORDS}
    assert read(train, {"id": range(20), "反馈": NEW}, "new") == NEW
    with caplog.at_level("INFO", "duibi"):
        assert read(train, {"作者": TITLES[:20], "正文": NEW}, "new") == NEW
    assert "new: reading text: 正文" in caplog.text
    assert read({"标题": OLD, "label": WORDS}, {"title": NEW}, "new") == NEW


def test_the_target_is_not_taken_for_the_source(read):
    with pytest.raises(UserError, match="no column 正文"):
        read({"正文": OLD, "摘要": TITLES}, {"摘要": NEW}, "new", annotations="outputs")


def test_a_later_file_may_have_more_options(read):
    train = {"题目": OLD, "答案": "AB" * 20, "A": "甲" * 40, "B": "乙" * 40}
    test = train | {"答案": "AC" * 20, "C": "丙" * 40}
    assert read(train, test, annotations="options").examples[1].answers == ("丙",)


def test_unread_columns_are_named(read, caplog):
    with caplog.at_level("INFO", "duibi"):
        read({"text": OLD, "id": range(40), "label": WORDS, "话题": BITS, "空": [""] * 40})
    assert "columns not read: 话题." in caplog.text


@pytest.mark.parametrize("first", ["评论", "text", "意见", "好评"])
@pytest.mark.parametrize("kind", [None, "spans", "outputs"])
def test_a_text_file_keeps_its_first_line(tmp_path, first, kind):
    (path := tmp_path / "new.txt").write_text("\n".join(lines := [first, *NEW]), "utf-8")
    like = DataSettings(text="意见").columns
    for told, rest in (({}, lines), ({"header": True}, NEW), ({"text": first}, NEW)):
        expected = DataSettings(annotations=kind, **told).expected("new", like, WORDS)
        assert [example.text for example, _ in Inputs(path, "", expected)] == rest


def test_a_list_of_columns_with_0_and_1_is_several_labels(read):
    train = {"text": OLD, "价格": BITS, "物流": [True, True, False, False] * 10}
    with pytest.raises(UserError, match=r"give 'data\.label=\[价格,物流\]'"):
        read(train)
    labels = [e.label for e in read(train, train, label=["价格", 2]).examples]
    assert labels[:4] == [("物流",), ("价格", "物流"), (), ("价格",)]
    assert read(train, {"text": NEW}, label=["价格", "物流"]).columns.label is None
    one_hot = train | {"物流": BITS[::-1]}
    assert read(one_hot, label=["价格", "物流"]).examples[0].label == "物流"
    with pytest.raises(UserError, match="'2' in column 物流 on line"):
        read(train | {"物流": [2] * 40}, label=["价格", "物流"])


@pytest.mark.parametrize("mark", ["\u200b", "\ufeff", "\u200e", "\u2060", "\xad", "\ufe0f", "\x7f"])
def test_invisible_characters_make_no_class(read, mark):
    labels = [f"好{mark}评", f"{mark}差评 {mark}", "好评", mark] * 10
    reading = read({f"text{mark}": OLD, "label": labels}, text=0)
    assert (reading.labels, len(reading.skipped)) == ({"好评", "差评"}, 10)


def test_spellings_that_look_alike_are_one_label(tmp_path):
    labels = ["very good", "very\xa0good", "❤", "❤️", "👨‍👩‍👧", "e\u0301", "é", "é"] * 5
    dataset = load_dataset(
        DataSettings(train=saved(tmp_path / "a.csv", {"text": OLD, "label": labels}))
    )
    assert dataset.labels == ["very good", "é", "❤", "👨‍👩‍👧"]


EXTRAS = {"id": range(40), "annotator": BITS, "updated_at": ["2024-01-05"] * 40, "vip": BITS[::-1]}


@settings(max_examples=25)
@given(st.permutations(["text", "label", *EXTRAS]), st.sets(st.sampled_from([*EXTRAS, "label"])))
def test_no_order_or_absence_of_columns_gives_one_a_new_role(tmp_path_factory, order, absent):
    folder, cells = tmp_path_factory.getbasetemp(), {"text": OLD, "label": BITS} | EXTRAS
    train = saved(folder / "a.csv", {name: cells[name] for name in order})
    test = saved(folder / "b.csv", {n: cells[n] for n in reversed(order) if n not in absent})
    own = DataSettings(train=train, test=test)
    found = read_split(own, "test", read_split(own, "train", None, {}), {}).examples
    labels = [None] * 40 if "label" in absent else list(map(str, BITS))
    assert json.dumps([(e.text, e.label) for e in found]) == json.dumps(
        list(zip(OLD, labels, strict=True))
    )


def test_a_header_is_found_though_one_of_its_names_recurs_below_it(read):
    reading = read({"ques": OLD, "已核": ["已核", ""] * 20, "label": WORDS})
    assert [(e.text, e.label) for e in reading.examples] == list(zip(OLD, WORDS, strict=True))


def test_blank_cells_in_a_test_files_other_columns_are_no_labels(read):
    test = {"text": NEW, "备注": ["", "再看看"] * 10, "其他": ["", "", "好", ""] * 5}
    assert read({"text": OLD, "label": WORDS}, test).columns.label is None


def test_a_few_notes_under_a_usual_name_are_not_taken_for_the_text(read):
    new = {"comment": ["ok", "check"] * 10, "顾客说": NEW}
    with pytest.raises(UserError, match="several columns that could be the text"):
        read({"text": OLD, "label": WORDS}, new, "new")


def test_a_first_row_that_may_be_a_header_is_named(tmp_path, caplog):
    caplog.set_level("INFO")
    path = tmp_path / "new.csv"
    Inputs(path, saved(path, {"用户留言": NEW}), DataSettings().expected("new"))
    assert (
        "first row (用户留言) is data too; if it is a header, give data.header=true" in caplog.text
    )


def test_a_label_that_judges_a_reply_wins_over_that_reply(read):
    assert read({"instruction": OLD, "output": WORDS, "label": BITS}).labels == {"0", "1"}
