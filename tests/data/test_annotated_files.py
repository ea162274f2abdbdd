"""Files of entities, questions and choices, as people have them."""

import json
from itertools import cycle

import pandas as pd
import pytest
from annotated import MAKERS, tagged, write_lines

from duibi.data import DataSettings, Inputs, Span, load_dataset
from duibi.data.split_files import read_documents, read_split
from duibi.errors import UserError

TEXT = "张三在北京市"
SPANS = Span(0, 2, "PER", "张三"), Span(3, 6, "LOC", "北京市")
BIO = ["B-PER", "I-PER", "O", "B-LOC", "I-LOC", "I-LOC"]
PASSAGE = "他于1994年被任命为IBM总裁，1994年底离任"


@pytest.fixture
def read(tmp_path):
    def reading(annotations, content, name="rows.txt", split="train", **settings):
        if isinstance(content, pd.DataFrame):
            writer = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name]
            getattr(content, writer)(path := tmp_path / f"rows.{name}", index=False)
        else:
            content = content if isinstance(content, str | bytes) else json.dumps(content)
            (path := tmp_path / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        given = DataSettings(annotations=annotations, **{split: str(path)}, **settings)
        return read_split(given, split, None, {})

    return reading


def columns(tags, tokens=TEXT, between=" "):
    return (
        "".join(f"{token}{between}{tag}\n" for token, tag in zip(tokens, tags, strict=True)) + "\n"
    )


@pytest.mark.parametrize(
    "content",
    [
        columns(BIO),
        columns(BIO, between="\t").replace("\n", "\r\n").encode("utf-8-sig"),
        (columns(BIO) * 30).encode("gbk"),
        "-DOCSTART- -X- O\n\n# id = 1\n" + columns(BIO, between=" NN "),
        columns(["B-PER", "E-PER", "O", "B-LOC", "M-LOC", "E-LOC"]),
        columns(["B_PER", "E_PER", "O", "B_LOC", "I_LOC", "E_LOC"]),
        columns(["S-PER", "O", "B-LOC", "E-LOC"], ["张三", "在", "北京", "市"]),
        "张三/PER 在/o 北京市/LOC\n",
        {"text": TEXT, "label": {"PER": {"张三": [[0, 1]]}, "LOC": {"北京市": [[3, 5]]}}},
        {"id": 1, "text": TEXT, "label": [[3.0, 6.0, "LOC"], [0, 2, "PER"]]},
        {
            "text": TEXT,
            "entities": [
                {"start_offset": s.start, "end_offset": s.end, "label": s.label} for s in SPANS
            ],
        },
        [
            {
                "text": TEXT,
                "entities": [
                    {"start_idx": s.start, "end_idx": s.end - 1, "type": s.label, "entity": s.text}
                    for s in SPANS
                ],
            }
        ],
        [{"pos": list("nnvnnn"), "tokens": list(TEXT), "ner_tags": BIO}],
        [{"text": TEXT, "labels": BIO, "label_ids": [1, 2, 0, 3, 4, 4], "entities": []}],
        columns(BIO, [f"{character}{place % 2}" for place, character in enumerate(TEXT)]),
        columns(BIO, [f"{place} {character}" for place, character in enumerate(TEXT, 1)]),
        columns(BIO).replace(" O", " 0").replace("\n\n", "\n\u3000\n") * 2,
        " ".join(f"{character}/{tag}" for character, tag in zip(TEXT, BIO, strict=True)),
        "text_a\tlabel\n" + "\x02".join(TEXT) + "\t" + "\x02".join(BIO),
        "text\tlabel\n" + f"{TEXT}\t{' '.join(BIO)}\n" * 5,
        f"text_a\tlabel\n{' '.join(TEXT)}\t{' '.join(BIO)}\n",
        f"文本,实体\n{TEXT},\"[(0, 2, 'PER'), (3, 6, 'LOC')]\"\n",
    ],
)
def test_each_spelling_of_entities_gives_the_same_spans(read, content):
    reading = read("spans", content)
    assert (reading.examples[0].text, reading.examples[0].spans) == (TEXT, SPANS)
    assert not any(reading.flaws.values())


def test_spaces_stay_between_latin_words_and_where_they_are_tokens(read):
    [words] = read("spans", columns(["B-LOC", "I-LOC", "O"], ["New", "York", "的"])).examples
    [letters] = read("spans", columns(["B-X", "I-X", "I-X", "O", "O"], "a b\u3000的")).examples
    assert (words.text, words.spans[0].text) == ("New York的", "New York")
    assert (letters.text, letters.spans[0].text) == ("a b\u3000的", "a b")


@pytest.mark.parametrize(
    "content", ["张三 在 北京市\n", "张三/nr  在/p  北京市/ns\n", columns("BESBME")]
)
def test_segmented_text_gives_its_words(read, content):
    [example] = read("spans", content, segmented=True).examples
    assert [(s.text, s.label) for s in example.spans] == [
        (w, "word") for w in ("张三", "在", "北京市")
    ]


def test_an_ill_formed_sequence_is_repaired_and_its_line_named(read):
    reading = read("spans", columns(["M-PER", "E-PER", "O", "B-LOC", "M-LOC", "M-LOC"]))
    assert reading.examples[0].spans == SPANS
    assert list(reading.flaws.values()) == [[1, 6]]


@pytest.mark.parametrize(
    ("annotations", "content", "message"),
    [
        ("spans", columns([*BIO[:4], "LOC-X", "O"]), "'LOC-X' on line 5"),
        ("spans", columns(BIO) + "北\n", "no tag on line 8"),
        ("spans", {"text": TEXT, "label": [[3, 7, "LOC"]]}, "outside its text"),
        ("spans", {"text": TEXT, "label": [[3, "LOC"]]}, "cannot be read on line 1"),
        ("spans", {"text": TEXT, "label": {"LOC": {"上海": [[3, 4]]}}}, "not in its text"),
        ("spans", [{"tokens": list(TEXT), "ner_tags": BIO[1:]}], "5 tags on line 1"),
        ("spans", "text,label\n很好,好评\n太差,差评\n", "tag"),
        ("answers", [{"context": PASSAGE, "answer": "IBM"}], "looks like the question"),
        ("answers", [{"context": PASSAGE, "question": "谁", "answer": "微软"}], "only 0 stand"),
        ("options", [{"question": "谁", "options": ["甲", "乙"], "answer": "丙"}], "none of its"),
        ("options", [{"question": "谁", "options": ["甲", "乙"], "answer": 1}], "from 0 or from 1"),
        ("options", [{"question": "谁", "options": ["甲"], "answer": "甲"}], "fewer than two"),
    ],
)
def test_a_bad_file_names_its_fault(read, annotations, content, message):
    with pytest.raises(UserError, match=message):
        read(annotations, content)


def test_a_squad_file_with_wrong_missing_and_no_offsets(read):
    answers = [
        [{"text": "1994年", "answer_start": 17}, {"text": "1994年底", "answer_start": 17}],
        [{"text": "1994年", "answer_start": 4}],
        [{"text": "ibm", "answer_start": -1}],
        [{"text": "国际商业机器", "answer_start": -1}],
        [],
    ]
    qas = [{"question": "何时？", "answers": each} for each in answers]
    reading = read(
        "answers", {"version": "2", "data": [{"paragraphs": [{"context": PASSAGE, "qas": qas}]}]}
    )
    assert [[s.start for s in e.spans] for e in reading.examples] == [[17], [2], [11], [], []]
    assert [len(example.answers) for example in reading.examples] == [2, 1, 1, 1, 0]
    assert list(reading.flaws.values()) == [[2], [4]]
    assert len({example.group for example in reading.examples}) == 1


@pytest.mark.parametrize("name", ["csv", "xlsx", "parquet"])
def test_a_table_of_questions(read, name):
    table = pd.DataFrame(
        {"问题": ["谁的总裁？", "何时？"], "文章": [PASSAGE] * 2, "答案": ["IBM", " 1994年底"]}
    )
    examples = read("answers", table, name).examples
    assert [(e.text, e.spans[0].start) for e in examples] == [(PASSAGE, 11), (PASSAGE, 17)]
    with pytest.raises(UserError, match=r"data\.text=文章 data\.text_pair=问题"):
        read("answers", table, name, text="问题", text_pair=1)


def test_answers_as_hugging_face_datasets_hold_them(read):
    answers = {"text": ["1994年"], "answer_start": [17]}
    table = pd.DataFrame({"context": [PASSAGE], "question": ["何时？"], "answers": [answers]})
    assert read("answers", table, "parquet").examples[0].spans[0].start == 17


@pytest.mark.parametrize(
    "content",
    [
        [
            [
                ["甲说", "乙说"],
                [{"question": "谁？", "choice": ["甲", "乙", "丙"], "answer": "丙"}],
                "1",
            ]
        ],
        [
            {
                "passage": "甲说\n乙说",
                "question": "谁？",
                "options": {"A": "甲", "B": "乙", "C": "丙"},
                "answer": "C",
            }
        ],
        [{"context": "甲说\n乙说", "question": "谁？", "choices": ["甲", "乙", "丙"], "label": 3}],
        '材料,问题,A,B,C,D,答案\n"甲说\n乙说",谁？,甲,乙,丙,,c\n',
        '材料,问题,选项B,选项A,选项C,选项D,答案\n"甲说\n乙说",谁？,乙,甲,,丙,D\n',
    ],
)
def test_each_spelling_of_a_choice_gives_the_same_question(read, content):
    [example] = read("options", content).examples
    assert (example.texts, example.options, example.answer) == (
        ("甲说\n乙说", "谁？"),
        tuple("甲乙丙"),
        "丙",
    )


@pytest.mark.parametrize(
    "content", [columns("OOOOOO"), "\n".join(TEXT), [{"text": TEXT}], f"{TEXT}\n{TEXT}\n"]
)
def test_a_test_file_may_have_no_entities_marked(read, content):
    example = read("spans", content, split="test").examples[0]
    assert (example.text, example.annotation) == (TEXT, None)


@pytest.mark.parametrize(
    ("annotations", "content", "settings"),
    [
        ("spans", f"{TEXT}\n{TEXT}\n", {"segmented": True}),
        ("options", "题目,A,B,答案\n谁,甲,乙,\n", {}),
        ("options", [{"question": "谁", "options": ["甲", "乙"], "label": -1}], {}),
        ("answers", [{"context": TEXT, "question": "谁", "answers": ["FAKE_ANSWER_1"]}], {}),
    ],
)
def test_placeholders_in_a_test_file_are_no_gold(read, annotations, content, settings):
    assert read(annotations, content, split="test", **settings).examples[0].annotation is None


@pytest.mark.parametrize(
    "lines", [["开到120km/h"], ["服用维生素 B", "买了 iPhone 6 S"], ["张三在北京", "内容", "李四"]]
)
def test_lines_to_predict_on_stay_as_they_are(tmp_path, lines):
    (path := tmp_path / "new.txt").write_text("\n".join(lines), "utf-8")
    inputs = Inputs(path, "", DataSettings(annotations="spans").expected("new"))
    assert [example.text for example, _ in inputs] == lines


def test_the_rows_of_one_document_are_its_paragraphs(tmp_path):
    (path := tmp_path / "documents.csv").write_text("docid,text\n1,甲\n1,乙\n1,甲\n2,丙\n", "utf-8")
    assert read_documents(path) == {"1": "甲\n乙", "2": "丙"}


def test_questions_with_one_stem_and_other_options_are_no_repeats(tmp_path):
    rows = "".join(f"下列正确的是,{n}个,{n + 1}个,A\n" for n in range(30))
    (path := tmp_path / "exam.csv").write_text(f"题目,A,B,答案\n{rows}", "utf-8")
    dataset = load_dataset(DataSettings(train=str(path), annotations="options"))
    assert dataset.rows == {"train": 21, "dev": 6, "test": 3}
    assert not any(dataset.leaked["dev"])


@pytest.mark.parametrize("task", ["tag", "qa", "choose"])
def test_a_file_without_its_task_is_not_classified(tmp_path, task):
    rows = write_lines(tmp_path / "rows.jsonl", MAKERS[task](30))
    with pytest.raises(UserError, match=f"Add task={task};"):
        load_dataset(DataSettings(train=str(rows)))


@pytest.mark.parametrize("name", ["intent", "topic"])
def test_classes_beside_entities_or_like_tags_are_classes(tmp_path, name):
    classes = cycle(["B-1", "B-2", "E-1"])
    rows = [
        {"text": row["text"], name: next(classes), "entities": row["label"]} for row in tagged(30)
    ]
    dataset = load_dataset(DataSettings(train=str(write_lines(tmp_path / "rows.jsonl", rows))))
    assert dataset.labels == ["B-1", "B-2", "E-1"]


def test_tags_are_classes_only_on_request(tmp_path):
    (path := tmp_path / "train.bio").write_text(columns(BIO, between="\t") * 9, "utf-8")
    with pytest.raises(UserError, match="Add task=tag;"):
        load_dataset(DataSettings(train=str(path)))
    given = dict.fromkeys(["train", "dev", "test"], str(path))
    assert load_dataset(DataSettings(**given, text=0, label=1, header=False)).labels == sorted(
        set(BIO)
    )


def test_a_number_that_is_an_option_and_a_place_is_refused(read):
    rows = [{"question": f"第{n}题", "options": ["2", "3", "1"], "answer": n} for n in (1, 2, 3)]
    with pytest.raises(UserError, match="text or its place"):
        read("options", rows)
    texts = [row | {"answers": row["answer"], "answer": None} for row in rows]
    assert [row.answer for row in read("options", texts).examples] == ["1", "2", "3"]


def test_a_question_whose_document_is_missing_is_told_of(tmp_path):
    rows = [{"docid": name, "question": "哪年？", "answer": "1994年"} for name in "ab"]
    settings = DataSettings(
        train=str(write_lines(tmp_path / "q.jsonl", rows)), annotations="answers"
    )
    [(flaw, lines)] = read_split(settings, "train", None, {"a": PASSAGE}).flaws.items()
    assert ("docid" in flaw, lines) == (True, [2])
    with pytest.raises(UserError, match="names no docid"):
        read_split(settings, "train", None, {"c": PASSAGE})
