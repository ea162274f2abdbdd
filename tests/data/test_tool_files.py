"""What Label Studio, doccano and the tools for instruction data export."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from samples import reviews

from duibi.data import DataSettings, Inputs
from duibi.data.split_files import read_split
from duibi.errors import UserError

TEXTS = [row.text for row in reviews(12)]
WORDS = ["好评", "差评"] * 6
SENTENCE, ENTITIES = "张三去了北京开会", [("张三", "PER"), ("北京", "LOC")]
TAGS = ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC", "O", "O"]


def write(path, rows):
    if isinstance(rows, str | bytes):
        path.write_bytes(rows if isinstance(rows, bytes) else rows.encode())
    elif path.suffix == ".csv":
        cells = [
            {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
            for row in rows
        ]
        pd.DataFrame(cells, dtype=object).to_csv(path, index=False)
    elif path.suffix == ".parquet":
        pd.DataFrame(rows).to_parquet(path)
    else:
        path.write_text(json.dumps(rows), "utf-8")
    return path


@pytest.fixture
def read(tmp_path):
    def reading(rows, kind=None, name="rows.json", **given):
        given = {"multi_label": "auto", "offsets": "auto", "annotations": kind} | given
        own = DataSettings(train=str(write(tmp_path / name, rows)), **given)
        return read_split(own, "train", None, {})

    return reading


def entities(reading):
    return [[(span.text, span.label) for span in e.spans] for e in reading.examples]


def studio(layout, tasks):
    """Each task is its data and its results by control; or None, if nobody has labelled it."""
    rows = []
    for number, (data, controls) in enumerate(tasks):
        made = {"annotator": number % 2 + 1, "annotation_id": number + 1, "lead_time": 1.5}
        if layout == "full":
            results = [
                {"from_name": name, "value": v} for name in controls or () for v in controls[name]
            ]
            done = {"id": number + 1, "completed_by": 1, "result": results}
            cancelled = {"id": 99, "was_cancelled": True, "result": []}
            annotations = [cancelled, done][: 1 + (controls is not None)]
            rows.append(
                {"id": number, "annotations": annotations, "data": data, "updated_by": number % 2}
            )
            continue
        short = {name: _short(values) for name, values in (controls or {}).items()}
        rows.append(
            data | {"id": number} | short | (dict.fromkeys(made) if controls is None else made)
        )
    return rows


def _short(values):
    [(kind, held), *rest] = values[0].items()
    if kind in ("choices", "text") and not rest:
        return held[0] if len(held) == 1 else values[0]
    return values


@pytest.fixture(params=["full", "min", "csv"])
def export(request, read):
    name = "rows.csv" if request.param == "csv" else "rows.json"
    return lambda tasks, *kind, **given: read(
        studio(request.param, tasks), *kind, name=name, **given
    )


def test_label_studios_classes_skip_what_nobody_labelled(export):
    tasks = [({"text": t}, {"态度": [{"choices": [w]}]}) for t, w in zip(TEXTS, WORDS, strict=True)]
    reading = export([*tasks, ({"text": "还没标"}, None)], text="text")
    assert [(e.text, e.label) for e in reading.examples] == list(zip(TEXTS, WORDS, strict=True))
    assert (len(reading.skipped), export(tasks).examples) == (1, reading.examples)


@pytest.mark.parametrize(
    ("kind", "values", "annotations"),
    [
        (None, [{"choices": ["甲", "乙"]}, {"choices": ["甲"]}], [("乙", "甲"), ("甲",)]),
        (None, [{"taxonomy": [["甲", "乙"]]}, {"taxonomy": [["丙"]]}], ["甲/乙", "丙"]),
        ("values", [{"rating": 4}, {"number": 0.5}], [4, 0.5]),
        ("outputs", [{"text": ["甲", "乙"]}, {"text": ["丙"]}], [("甲", "乙"), ("丙",)]),
    ],
)
def test_each_of_label_studios_controls_is_read(export, kind, values, annotations):
    tasks = [({"text": text}, {"回应": [values[n % 2]]}) for n, text in enumerate(TEXTS)]
    assert [e.annotation for e in export(tasks, kind).examples] == annotations * 6


def test_a_second_control_is_asked_about_or_named(export):
    def tasks(first):
        choices = ([{"choices": [word]}] for word in WORDS)
        return [({"text": t}, {first: c, "话题": c}) for t, c in zip(TEXTS, choices, strict=True)]

    assert export(tasks("sentiment")).unread == ["话题"]
    with pytest.raises(UserError, match="several columns that could be the label"):
        export(tasks("态度"))


def test_the_annotation_counts_and_not_the_label_that_a_task_came_with(read):
    tasks = [
        ({"text": t, "label": "旧" + w}, {"态度": [{"choices": [w]}]})
        for t, w in zip(TEXTS, WORDS, strict=True)
    ]
    assert read(studio("full", tasks)).labels == set(WORDS)


def test_label_studios_entities(export):
    marks = [
        {"start": 2, "end": 4, "text": "张三", "labels": ["PER"]},
        {"start": 6, "end": 8, "text": "北京", "labels": ["GPE", "LOC"]},
    ]
    data = {"text": f"😀{SENTENCE}"}
    tasks = [(data, {"标注": marks}), (data, {}), (data, None)]
    assert entities(export(tasks, "spans")) == [[ENTITIES[0], ("北京", "GPE"), ENTITIES[1]], []]
    with pytest.raises(UserError, match="Add task=tag"):
        export(tasks)


def test_label_studios_answers(export):
    data = {"text": "😀😀😀北京和北京", "question": "哪里"}
    marks = [{"start": 6, "end": 8, "text": "北京", "labels": ["Answer"]}]
    reading = export([(data, {"answer": marks}), (data, None)], "answers", offsets="utf16")
    assert ([e.spans[0].start for e in reading.examples], reading.flaws) == ([3], {})


def test_a_task_gets_one_prediction_however_many_annotations_it_has(tmp_path):
    [task] = studio("full", [({"text": SENTENCE}, {"态度": [{"choices": ["好"]}]})])
    path = write(tmp_path / "new.json", [task | {"annotations": task["annotations"] * 2}] * 2)
    assert [e.text for e, _ in Inputs(path, "", DataSettings().expected("new"))] == [SENTENCE] * 2


def test_an_empty_list_among_single_labels_is_a_row_that_nobody_labelled(read):
    labels = [[], ["好评"], "差评"] * 4
    rows = [
        {"id": 7, "text": t, "label": x, "Comments": []} for t, x in zip(TEXTS, labels, strict=True)
    ]
    reading = read(rows)
    assert ([e.label for e in reading.examples], len(reading.skipped)) == (WORDS[:8], 4)
    assert read(rows, multi_label=True).examples[0].label == ()
    assert read([*rows, {"text": "都有", "label": WORDS[:2]}]).examples[0].label == ()


def test_doccanos_csv_and_fasttext(read):
    cells = ["甲", "乙", "丙", "乙#甲", "丙#甲", ""] * 2
    rows = [
        {"id": n, "text": TEXTS[n], "label": c, "Comments": "再看看" * (n == 3)}
        for n, c in enumerate(cells)
    ]
    expected = [tuple(sorted(cell.split("#"))) for cell in cells if cell]
    assert [e.label for e in read(rows, name="rows.csv").examples] == expected
    marks = (" ".join(f"__label__{x}" for x in cell.split("#") if x) for cell in cells)
    lines = "".join(
        f"{mark} {text} __comment__好\n" for mark, text in zip(marks, TEXTS, strict=True)
    )
    found = read(lines, name="rows.txt").examples
    assert ([e.label for e in found], found[0].text) == (expected, TEXTS[0])


def test_hierarchical_labels_and_the_hint_for_others(read, caplog):
    def labels(cells, **given):
        lines = "".join(f"{text}\t{cells[n % len(cells)]}\n" for n, text in enumerate(TEXTS))
        return read(lines, name="rows.tsv", **given).labels

    assert labels(["餐饮,餐饮##口味", "配送,配送##速度"]) == {
        "餐饮",
        "餐饮##口味",
        "配送",
        "配送##速度",
    }
    assert (labels(["餐饮##口味", "餐饮", "口味"]), caplog.text) == (
        {"餐饮##口味", "餐饮", "口味"},
        "",
    )
    pairs = ["甲,乙", "乙,丙", "丙,甲"]
    assert labels(pairs) == set(pairs)
    assert "data.label_separator=','" in caplog.text
    assert labels(pairs, label_separator=",") == set("甲乙丙")


@pytest.mark.parametrize("mark", ["|,|", "|||", "<SEP>"])
def test_a_delimiter_of_several_characters(read, mark):
    lines = [f"label{mark}ques", *(f"{w}{mark}{t},好" for t, w in zip(TEXTS, WORDS, strict=True))]
    assert [e.label for e in read("\n".join(lines), name="rows.csv").examples] == WORDS


def test_offsets_alone_after_an_emoji_are_asked_about(read):
    rows = [{"text": f"😀{SENTENCE}", "label": [[2, 4, "PER"]]}]
    with pytest.raises(UserError, match=r"line 1.*data\.offsets=utf16.*data\.offsets=characters"):
        read(rows, "spans")
    for offsets, name in (("utf16", "张三"), ("characters", "三去"), (None, "三去")):
        assert entities(read(rows, "spans", offsets=offsets)) == [[(name, "PER")]]
    past_the_end = {"text": "😀北京", "label": [[2, 4, "LOC"]]}
    assert entities(read([*rows, past_the_end], "spans")) == [[each] for each in ENTITIES]
    within_one = {"text": "😀北京啊", "label": [[1, 3, "LOC"]]}
    assert entities(read([*rows, within_one], "spans"))[0] == [("三去", "PER")]
    assert read([{"text": "张三😀", "label": [[0, 2, "PER"]]}], "spans").examples


PIECE = st.text("张京a😀𠮷", max_size=4)


@settings(max_examples=60)
@given(PIECE, PIECE.filter(bool), PIECE, st.sampled_from(["utf16", "characters"]), st.booleans())
def test_an_entity_is_read_right_or_asked_about(
    tmp_path_factory, before, name, after, unit, is_told
):
    size = len if unit == "characters" else lambda text: len(text.encode("utf-16-le")) // 2
    rows = [{"text": before + name + after, "label": [[size(before), size(before + name), "X"]]}]
    path = write(tmp_path_factory.getbasetemp() / "spans.json", rows)
    own = DataSettings(train=str(path), annotations="spans", offsets=unit if is_told else "auto")
    try:
        [span] = read_split(own, "train", None, {}).examples[0].spans
        found = span.start, span.text
    except UserError as error:
        found = "data.offsets=" in str(error) and not is_told
    assert found in ((len(before), name), True)


def tokens(line, count=3, between=""):
    rows = (enumerate(zip(SENTENCE, TAGS, strict=True)) for _ in range(count))
    return between.join(
        "".join(
            line.format(n=n, i=i, word=word, tag=tag, first=f"Sentence: {n}" * (i == 0))
            for i, (word, tag) in row
        )
        for n, row in enumerate(rows)
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "sentence_id,words,labels\n" + tokens("{n},{word},{tag}\n")),
        ("a.tsv", "sentence_id\twords\tlabels\n" + tokens("{n}\t{word}\t{tag}\n")),
        ("a.tsv", tokens("{n}\t{word}\t{tag}\n")),
        ("a.csv", "Sentence #,Word,POS,Tag\n" + tokens("{first},{word},NN,{tag}\n")),
        ("a.csv", "位置,句号,字,标签\n" + tokens("{i},s{n},{word},{tag}\n")),
        ("a.csv", "word,tag\n" + tokens("{word},{tag}\n", between=",\n")),
        ("a.tsv", "word\ttag\n" + tokens("{word}\t{tag}\n", between="\n")),
        ("a.jsonl", tokens('{{"doc": {n}, "token": "{word}", "tag": "{tag}"}}\n')),
        ("a.txt", "{{PER:张三}}去了{{LOC:北京}}开会\n" * 3),
        ("a.txt", "[张三](PER)去了[北京](LOC)开会\n" * 3),
        ("a.txt", "[@张三#PER*]去了[@北京#LOC*]开会\n" * 3),
        ("a.csv", "id,text\n" + "1,<PER>张三</PER>去了<LOC>北京</LOC>开会\n" * 3),
        (
            "a.json",
            [
                {
                    "text": SENTENCE,
                    "intent": "去",
                    "slots": {"PER": "张三", "LOC": ["北京"], "T": None},
                }
            ]
            * 3,
        ),
        (
            "a.json",
            [{"text": SENTENCE, "entities": [{"entity": t, "type": k} for t, k in ENTITIES]}] * 3,
        ),
        (
            "a.json",
            [{"text": SENTENCE, "label": "去", "标注": [[0, 2, "PER\u200b"], [4, 6, "LOC"]]}] * 3,
        ),
    ],
    ids=range(15),
)
def test_entities_without_offsets_or_a_column_of_their_own(read, name, content):
    reading = read(content, "spans", name)
    assert ([e.text for e in reading.examples], entities(reading)) == (
        [SENTENCE] * 3,
        [ENTITIES] * 3,
    )
    assert not reading.flaws


def test_a_bad_tag_among_rows_of_tokens_is_named(read):
    rows = "sentence_id, word, tag\n" + tokens("{n}, {word}, {tag}\n")
    assert entities(read(rows, "spans", "a.csv")) == [ENTITIES] * 3
    with pytest.raises(UserError, match="'LOC' on line 26"):
        read(rows + "2, 京, LOC\n", "spans", "a.csv")


def test_a_slot_that_is_absent_or_repeated_is_told_of(read):
    rows = [
        {"text": "北京大学在北京", "slots": {"city": "北京", "school": "北京大学"}},
        {"text": "北京啊北京", "slots": {"city": "北京"}},
        {"text": "明天", "slots": {"date": "2024-01-05"}},
    ]
    reading = read(rows, "spans")
    assert [[span.start for span in e.spans] for e in reading.examples] == [[0, 5], [0], []]
    assert list(reading.flaws.values()) == [[2], [3]]


def chat(*turns, keys=("messages", "role", "content")):
    return {keys[0]: [{keys[1]: who, keys[2]: text} for who, text in turns]}


@pytest.mark.parametrize("kind", [None, "outputs"])
@pytest.mark.parametrize("name", ["rows.json", "rows.parquet"])
@pytest.mark.parametrize(
    "row",
    [
        lambda text, word: {"instruction": "请判断", "input": text, "output": word},
        lambda text, word: {"instruction": text, "input": "", "output": word, "category": word},
        lambda text, word: chat(("system", "请判断"), ("user", text), ("assistant", word)),
        lambda text, word: chat(
            ("human", text), ("gpt", word), keys=("conversations", "from", "value")
        ),
    ],
)
def test_instruction_data_is_its_parts_that_vary(read, kind, name, row):
    found = read(list(map(row, TEXTS, WORDS, strict=True)), kind, name).examples
    assert [(e.text, e.summary) for e in found] == list(zip(TEXTS, WORDS, strict=True))


def test_no_part_of_a_prompt_is_lost(read, tmp_path):
    rows = [
        {"instruction": "甲", "input": "乙", "output": "丙"},
        {"instruction": "丁", "input": "", "output": "戊"},
    ]
    alpaca = read(rows, "outputs")
    assert [e.text for e in alpaca.examples] == ["甲\n乙", "丁"]
    talk = chat(
        ("user", "一"),
        ("assistant", "二"),
        ("user", [{"type": "text", "text": "三"}]),
        ("assistant", "四"),
    )
    other = chat(("user", "五"), ("assistant", "六"))
    assert [e.text for e in read([talk, other], "outputs").examples] == ["一\n二\n三", "五"]
    expected = DataSettings(annotations="outputs").expected("new", alpaca.columns)
    for new in ([chat(("user", "五"))], [{"text": "五"}]):
        assert [e.text for e, _ in Inputs(write(tmp_path / "new.json", new), "", expected)] == [
            "五"
        ]


@pytest.mark.parametrize(
    ("name", "target", "outputs"),
    [
        ("a.json", '["甲", "乙"]', ('["甲", "乙"]',)),
        ("a.csv", '["甲", "乙"]', ('["甲", "乙"]',)),
        ("a.json", '{"text": ["甲"]}', ('{"text": ["甲"]}',)),
        ("a.json", "[]", ("[]",)),
        ("a.json", {"分": 4.5}, ('{"分": 4.5}',)),
        ("a.json", ["甲", "乙"], ("甲", "乙")),
        ("a.csv", "['甲', '乙']", ("甲", "乙")),
    ],
)
def test_only_a_list_is_several_targets(read, name, target, outputs):
    assert read([{"text": "问", "target": target}], "outputs", name).examples[0].outputs == outputs


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("呢間嘢嘅飯好好食，我哋下次再嚟", "big5hkscs"),
        ("這家飯店的房間很乾淨，花了20€", "cp950"),
        ("the café was “fine”, and it’s cheap", "cp1252"),
    ],
)
def test_encodings_that_windows_writes(read, text, encoding):
    content = "".join(f"{text}{n}\t{n % 2}\n" for n in range(12)).encode(encoding)
    assert read(content, name="a.tsv").examples[0].text == f"{text}0"


def test_windows_has_a_euro_sign_in_gbk(read):
    rows = "".join(f"{text},{word}\n" for text, word in zip(TEXTS, WORDS, strict=True))
    content = f"{rows}花了20".encode("gbk") + b"\x80" + "很值,好评".encode("gbk")
    assert read(content, name="a.csv").examples[-1].text == "花了20€很值"


@pytest.mark.parametrize("saved_in", ["big5", "utf-8"])
def test_an_encoding_is_given_for_what_the_bytes_cannot_tell(read, saved_in):
    rows = "".join(
        f"the film number {n} was what it was,{'好評差評'[n % 2 * 2 :][:2]}\n" for n in range(12)
    )
    assert read(rows.encode(saved_in), name="a.csv", encoding="big5").labels == {"好評", "差評"}
    with pytest.raises(UserError, match="chinese5 is unknown"):
        DataSettings(encoding="chinese5")


def test_the_entities_of_all_controls_are_read(export):
    person = {"start": 0, "end": 2, "text": "张三", "labels": ["PER"]}
    place = {"start": 4, "end": 6, "text": "北京", "labels": ["LOC"]}
    data = {"text": SENTENCE}
    tasks = [(data, {"label": [person], "地点": [place]}), (data, {"地点": [place]})]
    assert entities(export(tasks, "spans")) == [ENTITIES, ENTITIES[1:]]


def test_one_double_label_does_not_make_unlabelled_rows_training_data(read):
    labels = [WORDS[:2], *[["好评"], ["差评"], [], []] * 15]
    rows = [{"text": f"第{n}条", "label": own} for n, own in enumerate(labels)]
    with pytest.raises(UserError, match="30 rows with an empty list of labels, and 1 with several"):
        read(rows)
    assert len(read(rows, no_label=["[]"]).examples) == 31
    assert len(read(rows, multi_label=True).examples) == 61


@pytest.mark.parametrize("saved_in", ["big5", "utf-16-be"])
def test_a_given_encoding_yields_to_bytes_that_leave_no_doubt(read, saved_in):
    text = (
        "這家餐廳的服務態度很好，我們下次還會再來。不過因為地方不大，所以有時候要在門口等一個小時"
    )
    text += "，如果你想和朋友去那裡吃東西，最好先打電話問他們現在有沒有位子"
    rows = "".join(f"{text}{n},{n % 2}\n" for n in range(40)).encode(saved_in)
    assert read(rows, name="a.csv", encoding="gbk").examples[0].text == f"{text}0"
