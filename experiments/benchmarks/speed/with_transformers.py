"""transformers' Trainer and pipeline, with SDPA attention and fused AdamW."""

import itertools
import time
from contextlib import suppress
from pathlib import Path

import torch
import transformers
from contender import Stopwatch, TimedEnoughError, read_rows, serve

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape

_FULLY_GROUPED = 200  # batches; with fewer in an epoch, the sampler groups less
_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
_DEVICE = torch.accelerator.current_accelerator(check_available=True) or "cpu"


def encoded(rows, pretrained, max_len):
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained, do_lower_case=True)
    splits = read_rows(rows)
    if "input_ids" in splits["train"][0]:
        return tokenizer, splits | {"dev": None}, 2, "MaskedLM"
    if "spans" in splits["train"][0]:
        return with_spans(tokenizer, splits["train"], max_len)
    labels = sorted({row["label"] for row in splits["train"]})
    for split, each in splits.items():
        texts = [[row[k] for row in each] for k in ("text", "text_pair") if k in each[0]]
        columns = tokenizer(*texts, truncation=True, max_length=max_len)
        columns["label"] = [labels.index(row.get("label", labels[0])) for row in each]
        splits[split] = by_row(columns)
    return tokenizer, splits, len(labels), "SequenceClassification"


def with_spans(tokenizer, rows, max_len):
    """Tagging or QA. Only the time matters, so every target is the first tag or token."""
    is_qa = "answers" in rows[0]
    texts = [[row[key] for row in rows] for key in (["text_pair", "text"] if is_qa else ["text"])]
    columns = tokenizer(*texts, truncation=True, max_length=max_len)
    if is_qa:
        columns["start_positions"] = columns["end_positions"] = [0] * len(rows)
        classes, kind = 2, "QuestionAnswering"
    else:
        columns["labels"] = [[0] * len(ids) for ids in columns["input_ids"]]
        types = {span["label"] for row in rows for span in row["spans"]}
        classes, kind = 1 + 4 * len(types), "TokenClassification"
    return tokenizer, {"train": by_row(columns), "dev": None}, classes, kind


def by_row(columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def trainer(
    data, pretrained, max_len, batch_size, precision, grouped=False, compiled=False, **more
):
    tokenizer, splits, classes, kind = data
    collator = {
        "TokenClassification": transformers.DataCollatorForTokenClassification,
        "MaskedLM": transformers.DataCollatorForLanguageModeling,
    }.get(kind, transformers.DataCollatorWithPadding)
    padding = {}
    if compiled:  # a graph for each shape, so there must be few
        padding = (
            {"pad_to_multiple_of": 32}
            if grouped or kind == "MaskedLM"
            else {"padding": "max_length", "max_length": max_len}
        )
    settings = transformers.TrainingArguments(
        **{"learning_rate": 3e-5, "save_strategy": "no", "output_dir": "trainer"} | more,
        per_device_train_batch_size=batch_size,
        per_device_eval_batch_size=64,
        weight_decay=0.01,
        optim="adamw_torch_fused",
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        use_cpu=not torch.accelerator.is_available(),
        train_sampling_strategy="group_by_length" if grouped else "random",
        torch_compile_mode="reduce-overhead" if compiled else None,
        logging_nan_inf_filter=False,  # it waits for the device at each step
        report_to="none",
        disable_tqdm=True,
    )
    transformers.set_seed(settings.seed)
    made = transformers.Trainer(
        getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
            pretrained, num_labels=classes
        ),
        settings,
        collator(tokenizer, **padding),
        train_dataset=splits["train"],
        eval_dataset=splits["dev"],
        compute_metrics=lambda out: {
            "accuracy": (out.predictions.argmax(1) == out.label_ids).mean()
        },
    )
    made.remove_callback(transformers.PrinterCallback)
    return made


def step(rows, pretrained, max_len, batch_size, precision, skip, steps, seed, tuning, **_):
    stopwatch, masks = Stopwatch(skip, steps), []

    class Timing(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            stopwatch.step(state.global_step)

    data = encoded(rows, pretrained, max_len)
    made = trainer(
        data, pretrained, max_len, batch_size, precision, seed=seed, max_steps=10**6, **tuning
    )
    made.train_dataset *= -(-_FULLY_GROUPED * batch_size // len(made.train_dataset))
    collate = made.data_collator

    def noting(features):
        masks.append((batch := collate(features))["attention_mask"])
        return batch

    made.data_collator = noting
    made.add_callback(Timing())
    with suppress(TimedEnoughError):
        made.train()
    cells = torch.cat([mask.flatten() for mask in masks[skip : skip + steps]])
    return stopwatch.found | {"padding": float((cells == 0).float().mean())}


def sweep(rows, pretrained, max_len, batch_size, precision, epochs, rates, seeds, tuning, **_):
    """As duibi does: the best epoch on dev is tested, and its weights are saved."""
    data, scores = encoded(rows, pretrained, max_len), []
    for number, (rate, seed) in enumerate(itertools.product(rates, seeds)):
        made = trainer(
            *(data, pretrained, max_len, batch_size, precision),
            **tuning,
            learning_rate=rate,
            seed=seed,
            warmup_steps=0.1,
            num_train_epochs=epochs,
            output_dir=f"trainer/{number}",
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            save_total_limit=1,
            metric_for_best_model="accuracy",
            load_best_model_at_end=epochs > 1,
        )
        made.train()
        made.predict(data[1]["test"])
        scores.append(made.state.best_metric)
    return {"scores": scores}


def predict(pretrained, texts, max_len, precision, by_length, **_):
    def run(lines):
        pipeline = transformers.pipeline(
            "text-classification",
            pretrained,
            dtype=_TYPES[precision],
            device=_DEVICE,
        )
        pipeline(
            sorted(lines, key=len) if by_length else lines,
            batch_size=32,
            truncation=True,
            max_length=max_len,
        )

    run(["好"])
    started = time.perf_counter()
    run(Path(texts).read_text("utf-8").splitlines())
    return {"time": time.perf_counter() - started}


def generate(pretrained, kind, texts, max_len, precision, beams, tokens, **_):
    """Batches of 32, sorted by length. Its BERT is causal, since it has no UniLM."""

    def run(lines):
        tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained, padding_side=side)
        model = maker.from_pretrained(pretrained, dtype=_TYPES[precision], **options).to(_DEVICE)
        lines = sorted(lines, key=len)
        for start in range(0, len(lines), 32):
            batch = lines[start : start + 32]
            inputs = tokenizer(batch, padding=True, truncation=True, max_length=max_len)
            ids, mask = (
                torch.tensor(inputs[key]).to(_DEVICE) for key in ("input_ids", "attention_mask")
            )
            written = model.generate(
                ids, attention_mask=mask, num_beams=beams, max_new_tokens=tokens
            )
            tokenizer.batch_decode(written[:, -tokens:])

    maker, side, options = {
        "bert": (transformers.BertLMHeadModel, "left", {"is_decoder": True}),
        "bart": (transformers.AutoModelForSeq2SeqLM, "right", {}),
    }[kind]
    run(["好"])
    started = time.perf_counter()
    run(Path(texts).read_text("utf-8").splitlines())
    return {"time": time.perf_counter() - started}


if __name__ == "__main__":
    serve(step, sweep, predict, generate)
