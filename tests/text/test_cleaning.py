import pytest
from annotated import choices, write_lines
from hypothesis import given, settings, strategies as st
from samples import plan, reviews, write_csv

import duibi
from duibi.data import Example, Span
from duibi.text import STOP_WORDS, Cleaner, SegmentCache, Segmenter

STEPS = dict.fromkeys(["html", "urls", "spaces", "width", "emoji", "simplified"], True)
STEPS["stop_words"] = STOP_WORDS
PIECES = [
    *"<>&;/ \n\u3000\u200b\u200d＜＞＆ｂ1😀的了我不很後乾燥着著",
    *(
        "amp;",
        "lt;",
        "gt;",
        "#60;",
        "<b>",
        "br",
        "<!--",
        "-->",
        "http",
        "://",
        "a.cn",
        "www.",
        "\ufe0f\u20e3",
    ),
]


@pytest.mark.parametrize(
    ("step", "text", "expected"),
    [
        (
            "html",
            '<p class="a">很<b>好</b>&amp;快&nbsp;&#x4e0d;贵</p><script>x()</script>',
            "\n很好&快\xa0不贵\n",
        ),
        ("html", "a<b and c>d，<三体>，R&D，&copy=1", "a<b and c>d，<三体>，R&D，&copy=1"),
        ("html", "if a<b and c=1 or d>2", "if a<b and c=1 or d>2"),
        ("urls", "see http://a.com/x,not good", "see  ,not good"),
        ("urls", "见http://t.cn/A6x?a=1不好，www.a.com。", "见 不好， 。"),
        ("spaces", " 很\u200b好 \n\u3000not bad ", "很好 not bad"),
        ("width", "ＡＢ１２！\u3000①。", "AB12! ①。"),
        ("emoji", "好👍🏻👨‍👩‍👧🇨🇳1️⃣ 5#", "好  5#"),
        ("simplified", "這家飯店不乾淨", "这家饭店不干净"),
        ("stop_words", "我的手机不好", "  手机不好"),
    ],
)
def test_each_step(step, text, expected):
    assert Cleaner(**{step: STEPS[step]})(text) == expected


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join),
    st.sets(st.sampled_from(sorted(STEPS))),
)
def test_cleaning_again_changes_nothing(text, steps):
    clean = Cleaner(**{step: STEPS[step] for step in steps})
    assert clean(clean(text)) == clean(text)


def test_negations_and_degree_words_survive_any_list():
    kept = ["不", "没有", "别", "非常", "很", "太", "有点", "比较", "但是", "not", "very", "never"]
    clean = Cleaner(stop_words=[*kept, "的", "the", "t", "don"], spaces=True)
    assert clean(" ".join(["的", "The", *kept, "don't"])) == " ".join([*kept, "don't"])


@pytest.mark.parametrize("library", ["jieba", "rjieba"])
def test_modes_and_a_user_dictionary(library):
    text = "清华大学的螺蛳粉丝毫不辣"
    own = Segmenter(library, dictionary=["螺蛳粉 99999 n", "丝毫不辣"])
    assert Segmenter(library)(text)[0] == "清华大学"
    assert Segmenter(library, "search")(text)[:4] == ["清华", "华大", "大学", "清华大学"]
    assert "粉丝" in Segmenter(library, "full")(text)
    assert own(text)[2:] == ["螺蛳粉", "丝毫不辣"] != Segmenter(library)(text)[2:]


def test_a_remembered_text_is_charged_as_if_it_were_segmented_again():
    memory, segment = SegmentCache(), Segmenter()
    with memory.in_use():
        assert (segment("很好吃"), memory.saved_seconds) == (["很", "好吃"], 0)
        assert segment("很好吃") == ["很", "好吃"]
    assert memory.saved_seconds > 0


def test_word_lists_are_hashed_by_content_and_idle_options_not_at_all(project):
    for name, words in {"a.txt": "外卖", "b.txt": "\ufeff外卖\r\n", "c.txt": "米饭"}.items():
        (project / name).write_text(words, encoding="utf-8")

    def hashes(*choices):
        return [plan("data.train=reviews.csv", *choice.split()).hash for choice in choices]

    for key in ("clean.stop_words", "model.featurizer.dictionary"):
        first, same, other, none = hashes(f"{key}=a.txt", f"{key}=b.txt", f"{key}=c.txt", "")
        assert first == same not in (other, none)
    idle = "clean.html=false clean.emoji=keep model.featurizer.mode=precise long_text=windows"
    assert len(set(hashes("", idle))) == 1
    assert len(set(hashes("model=lstm", "model=lstm model.featurizer.segmenter=rjieba"))) == 1
    assert len(set(hashes("", "clean=web", "clean=all", "model.featurizer.mode=full"))) == 4


@pytest.mark.parametrize("model", ["tfidf_lr", "lstm", "bert"])
def test_prediction_cleans_as_training_did_without_its_files(project, small, model):
    write_csv(project / "reviews.csv", [Example(f"<p>{e.text}</p>", e.label) for e in reviews(120)])
    (project / "stop.txt").write_text("外卖", encoding="utf-8")
    (project / "words.txt").write_text("太难吃", encoding="utf-8")
    own = ["model.featurizer.dictionary=words.txt"] if model == "tfidf_lr" else []
    run = duibi.train(*small[model], "clean=all", "clean.stop_words=stop.txt", *own)
    (project / "stop.txt").rename("moved.txt")
    assert duibi.reproduce(run, "clean.stop_words=moved.txt").match
    (project / "words.txt").unlink()
    dirty, plain, other = duibi.predict(run, ["<b>太難吃</b>😀外賣 http://a.cn", "太难吃", "今天"])
    assert dirty.text.startswith("<b>")
    assert dirty.probabilities == pytest.approx(plain.probabilities, abs=1e-6)
    assert plain.probabilities != other.probabilities


def test_a_baseline_reads_the_cleaned_text_and_answers_in_the_given_one(project):
    rows = [{"text": f"第{n}任总经理", "label": [[4, 7, "JOB"]]} for n in range(10, 40)]
    tagger = duibi.train(
        "task=tag", f"data.train={write_lines(project / 't.jsonl', rows)}", "clean=all"
    )
    [found] = duibi.predict(tagger, ["<b>他</b>任總經理"])
    assert found.spans == (Span(9, 12, "JOB", "總經理"),)
    rows = write_lines(project / "c.jsonl", choices(30))
    chooser = duibi.train("task=choose", f"data.train={rows}", "clean=all")
    assert duibi.predict(chooser, [("這裡髒亂", "如何？", ["干净", "脏乱"])])[0].answer == "脏乱"
