"""Each fast path against the plain one that it replaces."""

import numpy as np
import psutil
import pytest
import torch
import transformers
from samples import reviews, write_bert, write_csv
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from torch.nn.functional import cross_entropy
from torch.nn.utils import rnn

import duibi
from duibi import text
from duibi.data import Example, fetch_checkpoint
from duibi.encoders import Bert, Lstm, WordPieces
from duibi.errors import UserError
from duibi.layers import Batch, Rounding, SparseBatch
from duibi.losses import NO_TARGET, CrossEntropy
from duibi.tasks.classifier import Classifier

ROWS = [np.random.default_rng(n).integers(5, 90, n) for n in (3, 17, 1, 40, 8, 8, 25)]
LABELS = torch.tensor([0, 1, 2, 1, 0, 2, 2])
PADDED = rnn.pad_sequence([torch.from_numpy(row) for row in ROWS], batch_first=True)
ROUNDINGS = [Rounding(), Rounding(rows=12, tokens=128, width=32)]


def gradients(model):
    return torch.cat(
        [
            weight.grad.to_dense().flatten().cpu()
            for name, weight in sorted(model.named_parameters())
            if "key.bias" not in name
        ]  # which a softmax cancels
    )


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    ("device", "half", "tolerance"),
    [
        ("cpu", None, 1e-5),
        ("cpu", torch.bfloat16, 5e-2),
        pytest.param("cuda", None, 1e-4, marks=pytest.mark.gpu),
        pytest.param("cuda", torch.bfloat16, 5e-2, marks=pytest.mark.gpu),
        pytest.param("cuda", torch.float16, 1e-2, marks=pytest.mark.gpu),
    ],
)
def test_packed_bert_has_the_stock_outputs_and_gradients(
    tmp_path, rounding, device, half, tolerance
):
    folder = write_bert(tmp_path, initializer_range=0.15)  # so that attention is far from uniform
    stock = transformers.BertForSequenceClassification.from_pretrained(folder, num_labels=3).eval()
    for name, weight in stock.named_parameters():
        if "bias" in name:
            torch.nn.init.normal_(weight, std=0.1)
    stock.save_pretrained(folder)
    expected = stock(PADDED, attention_mask=PADDED != 0, labels=LABELS)
    expected.loss.backward()

    encoder = Bert(90, fetch_checkpoint(str(folder)), dropout=None).to(device).eval()
    head = Classifier(encoder.width, 3, CrossEntropy())
    head.load_state_dict({"weight": stock.classifier.weight.T, "bias": stock.classifier.bias})
    batch = Batch.pack(ROWS, rounding)
    batch = Batch(*(part.to(device) for part in batch[:4]), *batch[4:])
    with torch.autocast(device, half, enabled=half is not None):
        logits = head.to(device)(encoder, batch).cpu()
    targets = torch.cat([LABELS, torch.full((len(logits) - len(ROWS),), NO_TARGET)])
    head.loss(logits, targets).backward()

    for found, wanted in [
        (logits[: len(ROWS)], expected.logits),
        (gradients(encoder.model), gradients(stock.bert)),
    ]:
        assert (found - wanted).norm() / wanted.norm() < tolerance


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("family", ["BertModel", "RobertaModel", "DistilBertModel"])
def test_token_states_are_the_stock_models(tmp_path, family, rounding):
    model_class = getattr(transformers, family)
    folder = write_bert(tmp_path, model_class, pad_token_id=0, max_position_embeddings=42)
    expected = model_class.from_pretrained(folder)(PADDED, attention_mask=PADDED != 0)[0]
    encoder = Bert(90, fetch_checkpoint(str(folder)), dropout=None).eval()
    assert not encoder.model.use_kernels  # they would be code fetched from the Hub
    tokens = encoder(Batch.pack(ROWS, rounding)).tokens
    torch.testing.assert_close(tokens[: sum(map(len, ROWS))], expected[PADDED != 0])


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_the_lstm_equals_a_bidirectional_one_on_packed_sequences(rounding):
    encoder = Lstm(90, embedding=8, hidden=6, layers=2, dropout=0, token_dropout=0)
    stock = torch.nn.LSTM(8, 6, num_layers=2, bidirectional=True, batch_first=True)
    for suffix, layers in (("", encoder.forwards), ("_reverse", encoder.backwards)):
        for depth, layer in enumerate(layers):
            for name, weight in layer.named_parameters():
                getattr(stock, name.replace("l0", f"l{depth}") + suffix).data.copy_(weight)
    packed = rnn.pack_padded_sequence(encoder.embedding(PADDED), [*map(len, ROWS)], True, False)
    states = rnn.pad_packed_sequence(stock(packed)[0], True, padding_value=-torch.inf)[0]

    found = encoder(Batch.pack(ROWS, rounding))
    torch.testing.assert_close(found.tokens[: sum(map(len, ROWS))], states[PADDED != 0])
    pooled = [found.pooled[: len(ROWS)], states.max(dim=1).values]
    torch.testing.assert_close(*pooled)
    losses = [cross_entropy(each, LABELS) for each in pooled]
    torch.testing.assert_close(*(torch.autograd.grad(x, encoder.embedding.weight) for x in losses))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("model", ["tfidf_lr", "tfidf_textbook", "counts_lr"])
def test_tfidf_lr_equals_scikit_learn(project, model, classes):
    rows = reviews(160, labels="abcd"[:classes])
    rows[::7] = [Example(row.text, "a") for row in rows[::7]]  # noise, or any C would fit alike
    train, new = rows[:120], [row.text for row in rows[120:]]
    files = {"train": train, "dev": rows[120:], "test": rows[120:]}
    splits = [f"data.{s}={write_csv(project / f'{s}.csv', part)}" for s, part in files.items()]
    result = duibi.train(f"model={model}", *splits)

    c, vectorizers = {
        "tfidf_lr": (
            30,
            [
                TfidfVectorizer(analyzer=text.Segmenter(), sublinear_tf=True),
                TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True),
            ],
        ),
        "tfidf_textbook": (1, [TfidfVectorizer(analyzer=text.Segmenter(), max_features=5000)]),
        "counts_lr": (1, [CountVectorizer(analyzer=text.Segmenter())]),
    }[model]
    features = sparse.hstack([v.fit_transform([row.text for row in train]) for v in vectorizers])
    # For two classes scikit-learn fits one weight vector, the difference of our two.
    reference = LogisticRegression(C=2 * c if classes == 2 else c, tol=1e-9, max_iter=2000)
    reference.fit(features, [row.label for row in train])
    expected = reference.predict_proba(sparse.hstack([v.transform(new) for v in vectorizers]))
    found = [list(row.probabilities.values()) for row in duibi.predict(result.hash, new)]
    np.testing.assert_allclose(found, expected, atol=3e-3)


@pytest.mark.parametrize("has_mkl", [True, False])
@pytest.mark.parametrize("density", [0, 0.3])
def test_a_sparse_product_and_its_gradient_are_the_dense_ones(monkeypatch, has_mkl, density):
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: has_mkl)
    matrix = sparse.random_array((50, 80), density=density, format="csr", rng=0)
    weights = torch.randn(80, 3, dtype=torch.float64, requires_grad=True)
    products = SparseBatch(matrix) @ weights, torch.from_numpy(matrix.toarray()) @ weights
    torch.testing.assert_close(*products)
    torch.testing.assert_close(*(torch.autograd.grad(p.square().sum(), weights) for p in products))


def test_segmenting_in_several_processes_gives_the_same_words(monkeypatch):
    texts = [row.text + "螺蛳粉丝" for row in reviews(1200)]
    segment = text.Segmenter(mode="search", dictionary=["蛳粉丝 99999"])
    alone, before = list(map(segment, texts)), psutil.Process().children()
    monkeypatch.setattr("duibi.text.segment._WORTH_A_PROCESS", 1000)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    words = segment.each(texts)
    first = next(words)
    helpers = [p for p in psutil.Process().children() if "LokyProcess" in " ".join(p.cmdline())]
    assert len(set(helpers) - set(before)) == 2
    assert [first, *words] == alone
    assert not any(helper.is_running() for helper in helpers)


def test_words_of_one_character_are_features():
    assert text.Segmenter()("好，不 差") == ["好", ",", "不", "差"]


def test_segmenting_is_not_moved_by_other_users_of_jieba(capsys):
    import jieba

    before = text.Segmenter()("北京大学的食堂")
    assert capsys.readouterr().err == ""
    jieba.dt.FREQ["北京大学"] = 0
    assert text.Segmenter()("北京大学的食堂 ") == before == ["北京大学", "的", "食堂"]


def test_capitals_are_not_unknown_and_special_tokens_stay_text(tiny_bert):
    def encode(lowercase, *texts):
        featurizer = WordPieces(fetch_checkpoint(str(tiny_bert)), lowercase)
        ids, starts = featurizer.fit([Example(each) for each in texts]).rows
        return [row.tolist() for row in np.split(ids, starts[1:-1])]

    nba, cba, lower, special = encode("auto", "NBA", "CBA", "nba", "[SEP]")
    assert lower == nba != cba
    assert special.count(nba[-1]) == 1
    assert encode(False, "NBA") == encode(False, "CBA")


def test_weights_that_a_checkpoint_lacks_are_an_error(tmp_path):
    config = transformers.AutoConfig.from_pretrained(write_bert(tmp_path), num_hidden_layers=3)
    config.save_pretrained(tmp_path)
    with pytest.raises(UserError, match="lacks 16 of the encoder's weights"):
        Bert(90, fetch_checkpoint(str(tmp_path)), dropout=None)
