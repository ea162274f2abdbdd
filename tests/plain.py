"""A textbook training loop over transformers' own padded model, in fp32."""

import numpy as np
import torch
import transformers
from samples import parts, plan

from duibi.training.corpus import Corpus
from duibi.training.modules import lr_factor
from duibi.training.recipe import Recipe, build


def plain_losses(overrides):
    """Each step's loss, without dropout, from duibi's first weights and on its batches."""
    job, (blueprint, machine) = plan(*overrides), parts(*overrides, "runtime.devices=cpu")
    settings, rows, folder = job.settings, job.dataset.splits["train"], job.checkpoint.folder
    with machine.session(settings.seed):
        corpus = Corpus.of({"train": rows}, blueprint)
    with machine.session(settings.seed):
        ours = build(blueprint, corpus, Recipe(None, "macro_f1"), machine)
    head, labels = ours.network.head, ours.task.labels
    model = transformers.BertForSequenceClassification.from_pretrained(
        folder, num_labels=len(labels)
    )
    model.classifier.load_state_dict({"weight": head.weight.T, "bias": head.bias})
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.backend_tokenizer.normalizer = corpus.featurizer.tokenizer.normalizer
    groups = [
        {"params": [w for w in model.parameters() if (w.ndim > 1) == on], "weight_decay": 0.01 * on}
        for on in (True, False)
    ]
    optimizer, size = torch.optim.AdamW(groups), settings.batch_size * settings.accumulate
    orders = (
        np.random.default_rng([settings.seed, e]).permutation(len(rows))
        for e in range(settings.epochs)
    )
    batches = [order[i : i + size] for order in orders for i in range(0, len(rows), size)]
    losses = []
    for number, batch in enumerate(batches, 1):
        inputs = tokenizer(
            [rows[i].text for i in batch],
            padding=True,
            truncation=True,
            max_length=settings.max_len,
            return_tensors="pt",
        )
        loss = model(
            **inputs, labels=torch.tensor([labels.index(rows[i].label) for i in batch])
        ).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for group in optimizer.param_groups:
            group["lr"] = settings.lr * lr_factor(number, len(batches), settings.warmup)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses
