"""What people type after the command, on its way through Hydra's grammar."""

import pytest
from hypothesis import given, strategies as st
from samples import reviews, write_csv

from duibi.config.compose import Composer
from duibi.config.overrides import parse_overrides, quote_override, quote_text


def swept(override):
    return [parse_overrides(run)[0].value() for run in Composer().expand([override])]


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("data.text=choice(标题,正文)", ["标题", "正文"]),
        ("data.text=choice(标题， 正文)", ["标题", "正文"]),
        ("data.text=choice('标题','1')", ["标题", "1"]),
        ("data.text=choice(标题)", ["标题"]),
        ("data.text=[标题,正文],正文", [["标题", "正文"], "正文"]),
        ("data.text=正文,[标题,正文]", ["正文", ["标题", "正文"]]),
        ("data.text=[标题,正文],[0,摘要]", [["标题", "正文"], [0, "摘要"]]),
        ("data.text=choice([标题,正文],正文,2)", [["标题", "正文"], "正文", 2]),
        ("data.text=sort(乙,丙,reverse=true)", ["乙", "丙"]),
        ("data.text=tag(x,choice(标题,正文))", ["标题", "正文"]),
        ("data.text=[标题(1,2)，正文]", [["标题(1,2)", "正文"]]),
        ("data.text=['标题,副标题',正文]", [["标题,副标题", "正文"]]),
        ("data.text='标题,副标题',正文", ["标题,副标题", "正文"]),
        ("data.text=[旧]标题[1],it's", ["[旧]标题[1]", "it's"]),
        ("data.label=情感(1,0),情感（1,0）,分数[0,1)", ["情感(1,0)", "情感（1,0）", "分数[0,1)"]),
        ("data.label=label(1,0),tag(类别)", ["label(1,0)", "tag(类别)"]),
        ("data.train=评论(1,2).csv,a(.csv,b.csv", ["评论(1,2).csv", "a(.csv", "b.csv"]),
        ("teacher=choice(1234e567,abc)", ["1234e567", "abc"]),
        ("model.revision=1234567,v1.0", ["1234567", "v1.0"]),
        ("loss.weights={差评:3,好评:1},[差评:2],null", [["差评:3", "好评:1"], ["差评:2"], None]),
        ("task.template=choice({lead}，好,{best})", ["{lead}，好", "{best}"]),
        ("name=${oc.env:A,b}实验,乙", ["${oc.env:A,b}实验", "乙"]),
        ("+x={a:好,b:[坏,1]}", [{"a": "好", "b": ["坏", 1]}]),
        ("data.label_separator=,", [","]),
        ("data.no_label=[1)无,2)空,[0,1)]", [["1)无", "2)空", "[0,1)"]]),
        ("data.label=情感（1,0),【好,坏】,str(类别)", ["情感（1,0)", "【好,坏】", "类别"]),
    ],
)
def test_only_a_comma_outside_brackets_and_quotes_separates_values(override, values):
    assert swept(override) == values
    assert swept(quote_override(override, multirun=True)) == values


@given(st.lists(st.text("评a1,，()[]（'\" \\=:", min_size=1), min_size=1, max_size=3))
def test_quoted_texts_come_through_whole_beside_a_bare_one(texts):
    typed = ",".join(["题", *map(quote_text, texts)])
    [parsed] = parse_overrides([quote_override(f"data.text=[{typed}]", multirun=False)])
    assert parsed.value() == ["题", *texts]


def test_a_column_with_a_comma_in_its_name_is_named_as_it_stands(project, cli):
    write_csv(project / "rows.csv", reviews(40), header=("评论,正文", "情感(1,0)"))
    given = ["inspect", "data.train=rows.csv", "data.label=情感(1,0)", "--json"]
    assert set(cli(*given).json["labels"]) == {"好评", "差评"}
    assert "needs quotes" in cli(*given, "data.text=评论,正文", code=2).err
    cli(*given, "data.text='评论,正文'")


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=lstm,bert", "model.encoder.layers=1"],
        ["loss=focal,focal", "loss.gamma=1"],
        ["model=lstm,bidaf", "~model.encoder.layers"],
        ["model=lstm,bidaf", "+model.module.c=1"],
    ],
)
def test_a_setting_need_not_be_the_default_choices(overrides):
    assert Composer().plugins(overrides).config.hydra.overrides.task == overrides


@pytest.mark.parametrize("sweeper", ["basic", "own"])  # Hydra itself runs one that has params
def test_the_swept_model_that_lacks_a_setting_is_named(project, cli, sweeper):
    (own := project / "conf/hydra/sweeper/own.yaml").parent.mkdir(parents=True)
    own.write_text("defaults: [basic, _self_]\nparams: {seed: '0'}", "ascii")
    given = ["data.train=reviews.csv", "model=lstm,tfidf_lr", "model.encoder.layers=1"]
    refusal = cli("train", "-m", *given, f"hydra/sweeper={sweeper}", code=2).err
    assert "no setting model.encoder.layers for model=tfidf_lr" in refusal
