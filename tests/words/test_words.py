import gzip
import math
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, strategies as st
from samples import reviews

import duibi
from duibi import words
from duibi.words import fasttext_trainer
from duibi.words.vector_file import VectorFile

GRAPES = "吃葡萄不吐葡萄皮不吃葡萄倒吐葡萄皮"
LINES = st.lists(st.text("甲乙丙丁，", min_size=1, max_size=12), min_size=1, max_size=12)


def entropy(neighbors):
    """Each edge is a neighbour of its own."""
    counts = Counter(n if n not in "，\n" else i for i, n in enumerate(neighbors))
    return -sum(c / len(neighbors) * math.log(c / len(neighbors)) for c in counts.values())


def test_a_discovered_word_is_kept_whole_in_training(project, cli):
    Path("grapes.txt").write_text(GRAPES, "utf-8")
    best, *_ = cli("words", "discover", "grapes.txt", "--json").lines
    assert (best["word"], best["count"]) == ("葡萄", 4)
    assert (best["left_entropy"], best["right_entropy"]) == pytest.approx((0.693, 1.040), abs=5e-4)

    found = cli("words", "discover", "reviews.csv", "--new", "--top", 6, "-o", "d.txt")
    assert "特别失望" in found.out
    run = duibi.train("data.train=reviews.csv", "model.featurizer.dictionary=d.txt")
    assert "特别失望" in duibi.predictor(run).model.featurizer.vocabularies[0].tokens


@given(LINES)
def test_the_measures_are_those_of_plain_counting(lines):
    text = "\n".join(["", *lines, ""])
    places = {
        gram: [i for i in range(len(text)) if text.startswith(gram, i)]
        for gram in {text[i : i + n] for n in range(1, 5) for i in range(len(text))}
        if gram.isalpha()
    }
    found = {each.word: each for each in words.discover(lines, min_cohesion=-99, min_entropy=0)}
    assert found.keys() == {gram for gram, own in places.items() if len(gram) > 1 and len(own) > 1}
    for gram, word in found.items():
        own, total = places[gram], sum(map(str.isalpha, text))
        cuts = (len(places[gram[:n]]) * len(places[gram[n:]]) for n in range(1, len(gram)))
        assert word.cohesion == pytest.approx(math.log(len(own) * total / max(cuts)))
        assert word.left_entropy == pytest.approx(entropy([text[i - 1] for i in own]))
        assert word.right_entropy == pytest.approx(entropy([text[i + len(gram)] for i in own]))


@pytest.mark.parametrize("smoothing", ["laplace", "backoff", "kneser_ney"])
@given(LINES, st.integers(1, 4), st.text("甲乙丙戊", max_size=4))
def test_a_smoothed_distribution_sums_to_one(smoothing, lines, order, prefix):
    chances = words.ngram(lines, order=order, smoothing=smoothing).distribution(prefix).values()
    assert sum(chances) == pytest.approx(1)
    assert min(chances) > 0


@pytest.mark.parametrize(
    ("smoothing", "seen", "unseen"),
    [
        ("mle", 2 / 3, 0),
        ("laplace", 3 / 8, 1 / 8),
        # Two pairs come once and two twice, so the discount is 1/3; so it is for single tokens.
        ("backoff", 5 / 9, 2 / 9 * (8 / 27) / (1 - 5 / 27 - 2 / 27)),
        # 甲, 乙 and 丙 each follow one token, and the end two: a discount of 3/5 over five tokens.
        ("kneser_ney", 5 / 9 + 2 / 9 * (0.4 / 5 + 0.48 / 5), 2 / 9 * (0.4 / 5 + 0.48 / 5)),
    ],
)
def test_bigram_chances_are_those_worked_by_hand(smoothing, seen, unseen):
    chances = words.ngram(["甲乙", "甲乙", "甲丙"], order=2, smoothing=smoothing).distribution("甲")
    assert (chances["乙"], chances["甲"]) == pytest.approx((seen, unseen))


def test_a_saved_ngram_model_scores_and_suggests(project, cli):
    fit = "words", "ngram", "reviews.csv", "--json", "--text", "今天非常满意", "--text", "意满常非☃"
    held, usual, odd = cli(*fit, "-o", "lm").lines
    assert (held["text"], usual["tokens"], odd["unknown"]) == ("(held out)", 7, 1)
    assert usual["perplexity"] == pytest.approx(math.exp(-usual["log_probability"] / 7))
    assert usual["perplexity"] < odd["perplexity"]
    assert cli(*fit, "--smoothing", "mle").lines[-1]["perplexity"] is None
    assert (
        cli("words", "suggest", "lm", "今天非", "--top", 1, "--json").json["text"] == "今天非常满意"
    )
    assert "☃ is not in" in cli("words", "suggest", "lm", "今☃", code=2).err
    assert "no n-gram model" in cli("words", "suggest", "reviews.csv", "今", code=2).err


def test_texts_are_ranked_by_each_measure(project, cli):
    best = cli("words", "similar", "kitten", "--text", "mountain", "--text", "sitting", "--json")
    assert (best.lines[0]["text"], best.lines[0]["distance"]) == ("sitting", 3)
    texts = ["我 喜欢 猫", "我 喜欢 狗 狗", "我 讨厌 鱼", "我 喜欢 鱼"]
    assert words.similar("狗 喜欢", texts, by="bow")[0].similarity == pytest.approx(3 / 12**0.5)
    assert [m.line for m in words.similar("喜欢 讨厌", texts, by="tfidf", top=1)] == [3]
    row = reviews(120)[7]
    assert words.similar(row.text, "reviews.csv", by="tfidf")[0].line == 9


@pytest.mark.parametrize("method", ["cbow", "skipgram"])
def test_vectors_follow_their_seed_and_find_words_of_like_company(project, cli, method):
    draw = np.random.default_rng(0)
    topics = [[f"{kind}{n}" for n in range(40)] for kind in ("<猫>", "车")]
    Path("c.txt").write_text(
        "\n".join(" ".join(draw.choice(topics[n % 2], 8)) for n in range(900)), "utf-8"
    )
    given = "words", "embed", "c.txt", "--unit", "spaces", "--size", "16", "--method", method, "-o"
    assert cli(*given, "a.vec", "--json").json["words"] == 80
    cli(*given, "b.vec", "--seed", 1)
    if method == "cbow":  # in another process, whose strings hash otherwise
        command = [sys.executable, "-m", "duibi", *given, "c.vec"]
        printed = subprocess.run(command, check=True, capture_output=True).stderr
        assert printed.splitlines() == [b"Training on 7,200 tokens", b"Wrote c.vec"]
        assert (
            Path("a.vec").read_bytes() == Path("c.vec").read_bytes() != Path("b.vec").read_bytes()
        )
    found = cli("words", "neighbors", "a.vec", "<猫>0", "车1", "--plot", "p.svg", "--json").lines
    assert [line["word"][0] for line in found] == ["<"] * 10 + ["车"] * 10
    drawn = {node.text for node in ElementTree.parse("p.svg").iterfind(".//{*}text")}
    assert drawn == {"<猫>0", "车1", *(line["word"] for line in found)}
    assert (
        "no vector for 火车1. It has 车1" in cli("words", "neighbors", "a.vec", "火车1", code=2).err
    )


def test_words_that_mean_something_to_fasttext_get_vectors_like_any_other(project):
    lines = ["</s> </s> </s> __label__好 __label__好 a\0b"] * 3 + ["少见"]
    options = {"unit": "spaces", "size": 4, "seed": 2**32 - 1}
    assert words.embed(lines, "词 向量/一.vec", **options) == 3
    header, *rows = (written := Path("词 向量/一.vec").read_bytes()).decode().splitlines()
    assert (header, [row.split()[0] for row in rows]) == ("3 4", ["</s>", "__label__好", "a\0b"])
    words.embed(lines, "二.gz", **options)
    assert gzip.decompress(Path("二.gz").read_bytes()) == written


def test_vectors_that_diverge_are_not_written(project, cli, monkeypatch):
    monkeypatch.setitem(fasttext_trainer._LEARNING_RATE, "skipgram", 1e20)
    given = "words", "embed", "reviews.csv", "--unit", "characters", "-o", "v"
    assert "diverged" in cli(*given, code=2).err
    assert not Path("v").exists()


def test_embed_names_its_extra(project, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "fasttext_pybind", None)
    assert "extra [vectors]" in cli("words", "embed", "reviews.csv", "-o", "v", code=2).err


def test_an_lstm_starts_from_vectors_in_any_of_their_forms(project, small, cli):
    tokens = ["Ｈ", *sorted(set("".join(row.text for row in reviews(120))) - {"，"})]
    matrix = np.random.default_rng(0).normal(size=(len(tokens), 6)).astype("<f4")
    stock, header = dict(zip(tokens, matrix, strict=True)), f"{len(tokens)} 6\n"
    text = header + "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in stock.items())
    Path("a.txt").write_text(text, "utf-8")
    rows = (f"{word} ".encode() + row.tobytes() for word, row in stock.items())
    Path("a.bin").write_bytes(header.encode() + b"".join(rows))
    Path("a.gz").write_bytes(gzip.compress(text.encode()))
    Path("glove.txt").write_bytes(text.partition("\n")[2].replace("\n", " \r\n").encode("gbk"))
    for name in ("a.txt", "a.bin", "a.gz", "glove.txt"):
        found = VectorFile(Path(name), name).of()
        np.testing.assert_allclose(np.stack(list(found.values())), matrix)
        assert list(found) == ["h", *tokens[1:]]

    ran = cli("train", *small["lstm"], "model.vectors=a.txt", "lr=1e-9", "--json")
    assert "Check that" not in ran.err
    model = duibi.predictor(ran.json["hash"]).model
    row = model.network.encoder.embedding.weight[model.featurizer.vocabulary.encode(["好"]).ids[0]]
    assert np.corrcoef(row.detach(), stock["好"])[0, 1] > 0.999
    by_words = [*small["lstm"], "model.vectors=a.txt", "model.featurizer.unit=words"]
    assert "of the training text. Check that" in cli("train", *by_words).err
    Path("a.txt").write_text(text.replace("Ｈ", "Ｊ"), "utf-8")
    assert "vectors file has changed" in cli("reproduce", ran.json["hash"], code=2).err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("2 2\n好 1 2\n差 1\n".encode(), "1 numbers on line 3, not 2"),
        ("好 1 2\n差 0.1 0.2 0.3\n".encode(), "3 numbers on line 2, not 2"),
        ("3 2\n好 1 2\n".encode(), "promises 3"),
        ("差 1 2\n好 1 x\n".encode(), "other than a number on line 2"),
        ("差 1 2\n好 1 nan\n".encode(), "not finite on line 2"),
        (b"text,label\n", "not a file of word vectors"),
        (b"2 2\na " + bytes(8) + b"b " + bytes(3), "breaks off at vector 2 of 2"),
    ],
)
def test_a_malformed_vector_file_is_named(project, small, cli, content, message):
    Path("v.txt").write_bytes(content)
    assert message in cli("words", "neighbors", "v.txt", "好", code=2).err
    assert message in cli("train", *small["lstm"], "model.vectors=v.txt", code=2).err


@pytest.mark.parametrize("tool", ["discover", "embed -o v", "ngram", "similar 好"])
def test_an_empty_corpus_is_refused(project, cli, tool):
    Path("empty.txt").write_text(" \n\n", "utf-8")
    assert "empty.txt is empty" in cli("words", *tool.split(), "empty.txt", code=2).err


@pytest.mark.parametrize(
    ("line", "unit", "prefix"),
    [
        ("非常谢谢你们", "characters", "非"),
        ("i love new york", "spaces", "i lo"),
        ("go to it", "characters", "go "),
    ],
)
def test_a_suggestion_goes_on_from_wherever_the_typing_stopped(line, unit, prefix):
    assert words.suggest(words.ngram([line] * 3, order=4, unit=unit), prefix)[0].text == line
