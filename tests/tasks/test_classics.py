"""What TextCNN, QANet and the VAE do beyond the contract that every model keeps."""

import numpy as np
import torch
from annotated import model_overrides, write_lines
from samples import OPINIONS, history

import duibi
from duibi.encoders import Qanet, TextCnn, Vae
from duibi.layers import Batch, Rounding

ROWS = [np.random.default_rng(n).integers(1, 30, n) for n in (6, 1, 11)]


def test_text_cnn_is_a_convolution_over_each_row():
    encoder = TextCnn(30, 8, 5, 3, 0, 0)
    found = encoder.pool(Batch.pack(ROWS, Rounding(4, 16, 8)))[:3, -5:]
    kernel = encoder.kernels[-1]
    weight = kernel.weight.view(5, 3, 8)[:, [1, 0, 2]].mT  # it stores the middle token first
    for row, pooled in zip(ROWS, found, strict=True):
        vectors = encoder.embedding(torch.from_numpy(row)).T
        wanted = torch.nn.functional.conv1d(vectors, weight, kernel.bias, padding=1)
        torch.testing.assert_close(pooled, wanted.relu().amax(dim=1))


def test_qanet_reads_a_passage_by_its_own_question_alone():
    encoder, [passage, _, other] = Qanet(30, 8, 8, 2, 2, 0, 0), ROWS

    def read(*questions):
        rows = [np.append(question, passage) for question in questions]
        return encoder.tokens(Batch.pack(rows, Rounding(), np.array(list(map(len, questions)))))[
            2:8
        ]

    torch.testing.assert_close(read([1, 2]), read([1, 2], other))
    assert not torch.allclose(read([1, 2]), read([3, 4]), atol=1e-3)


def test_the_vaes_kl_term_is_annealed_and_ignores_filler():
    encoder = Vae(30, 8, 8, 4, anneal=0.5, free_nats=0, dropout=0, token_dropout=0)
    batch = Batch.pack(ROWS, Rounding(5, 16, 8))
    mean, log_variance = encoder.posterior(encoder.reader.pool(batch))[:3].chunk(2, dim=1)
    normal = torch.distributions.Normal
    whole = torch.distributions.kl_divergence(
        normal(mean, (log_variance / 2).exp()), normal(0, 1)
    ).sum()
    for share, weight in ((0, 0), (0.25, 0.5), (0.9, 1)):
        encoder.advance(share)
        encoder(batch)
        torch.testing.assert_close(encoder.extra_loss(), weight * whole / 18)


def test_a_vae_rewrites_samples_and_interpolates(project, cli):
    phrases = [phrase for each in OPINIONS.values() for phrase in each]
    write_lines(project / "r.jsonl", [{"text": phrase} for phrase in phrases * 8])
    data = [*(f"data.{split}=r.jsonl" for split in ("train", "dev", "test")), "data.target=text"]
    run = duibi.train(
        "task=generate", *data, *model_overrides("vae", None), "batch_size=8", "epochs=25"
    )
    assert run.metrics["test/rouge_l"] == 1
    assert len(history(run, "epoch/train_loss")) == 25
    between = cli("predict", run.hash, "--interpolate", 5, "--text", "很好吃", "--text", "特别失望")
    assert between.out.split()[::4] == ["很好吃", "特别失望"]
    drawn = [line["output"] for line in cli("predict", run.hash, "--sample", 70, "--json").lines]
    assert len(set(drawn) & set(phrases)) > 3
    assert (
        drawn == duibi.predictor(run).sample(70) != duibi.predictor(run, "task.seed=1").sample(70)
    )
    linear = duibi.train("data.train=reviews.csv").hash
    assert "model=vae" in cli("predict", linear, "--sample", 1, code=2).err
