"""A BiLSTM of duibi's size in plain Lightning, with pack_padded_sequence and fused AdamW."""

from contextlib import suppress

import pytorch_lightning as pl
import torch
from contender import Stopwatch, TimedEnoughError, read_rows, serve
from torch import nn
from torch.nn.utils import rnn


class Classifier(pl.LightningModule):
    def __init__(self, size, classes, stopwatch):
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(size, 256), nn.Dropout(0.5)
        self.lstm = nn.LSTM(256, 128, batch_first=True, bidirectional=True)
        self.head, self.stopwatch = nn.Linear(256, classes), stopwatch

    def training_step(self, batch):
        ids, lengths, labels = batch
        packed = rnn.pack_padded_sequence(self.dropout(self.embedding(ids)), lengths, True, False)
        states, _ = rnn.pad_packed_sequence(self.lstm(packed)[0], True, -torch.inf)
        return nn.functional.cross_entropy(self.head(self.dropout(states.max(1).values)), labels)

    def on_train_batch_end(self, *_):
        self.stopwatch.step(self.global_step)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 3e-3, fused=True)

    def configure_gradient_clipping(self, *_, **__):
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)


def collate(rows):
    ids, labels = zip(*rows, strict=True)
    return rnn.pad_sequence(ids, True), [*map(len, ids)], torch.tensor(labels)


def step(rows, max_len, batch_size, skip, steps, **_):
    ids, labels, stopwatch = {}, {}, Stopwatch(skip, steps)
    dataset = [
        (
            torch.tensor(
                [ids.setdefault(character, len(ids)) for character in row["text"][:max_len]]
            ),
            labels.setdefault(row["label"], len(labels)),
        )
        for row in read_rows(rows)["train"]
    ]
    trainer = pl.Trainer(
        devices=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    loader = torch.utils.data.DataLoader(
        dataset, batch_size, True, collate_fn=collate, pin_memory=torch.cuda.is_available()
    )
    with suppress(TimedEnoughError):
        trainer.fit(Classifier(len(ids), len(labels), stopwatch), loader)
    return stopwatch.found


serve(step)
