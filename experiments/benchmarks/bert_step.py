"""Times duibi's BERT training step beside transformers' Trainer, both in bf16, on waimai.

    python experiments/benchmarks/bert_step.py

Both train the same model on the same rows, in random batches, and take turns. duibi runs as
`duibi train` does, logging to a scratch MLflow store. Trainer pads each batch to its longest row,
and has SDPA attention and fused AdamW.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import torch
import transformers

from duibi.data import Example
from duibi.runs import launch
from duibi.runs.config.compose import Composer
from duibi.runs.config.plan import Planner
from duibi.runs.execution.progress import Progress

ON_GPU = torch.cuda.is_available()
BATCH, MAX_LEN = 32, 128


class Stopwatch(Progress, transformers.TrainerCallback):
    """Milliseconds for each step after the first `skipped`, for either trainer."""

    def __init__(self, skipped: int) -> None:
        self.skipped = skipped

    def advance(self, run: str, step: int, steps: int) -> None:
        if step in (self.skipped, steps) and ON_GPU:
            torch.cuda.synchronize()
        if step == self.skipped:
            self.start = time.perf_counter()
        if step == steps:
            self.milliseconds = 1000 * (time.perf_counter() - self.start) / (steps - self.skipped)

    def on_step_end(self, args, state, control, **_):
        self.advance("", state.global_step, state.max_steps)


def time_duibi(overrides: list[str], skipped: int) -> float:
    stopwatch = Stopwatch(skipped)
    [result] = launch.train(overrides, multirun=False, progress=stopwatch)
    if result.status != "trained":
        raise SystemExit(f"duibi's run was {result.status}: {result.error}")
    return stopwatch.milliseconds


def time_trainer(folder: Path, rows: list[Example], seed: int, skipped: int, scratch: str) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    dataset = [
        {**tokenizer(row.text, truncation=True, max_length=MAX_LEN), "label": int(row.label)}
        for row in rows
    ]
    stopwatch = Stopwatch(skipped)
    settings = transformers.TrainingArguments(
        per_device_train_batch_size=BATCH,
        num_train_epochs=1,
        learning_rate=3e-5,
        weight_decay=0.01,
        optim="adamw_torch_fused",
        bf16=True,
        use_cpu=not ON_GPU,
        seed=seed,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        output_dir=scratch,
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    trainer = transformers.Trainer(
        model, settings, train_dataset=dataset, processing_class=tokenizer, callbacks=[stopwatch]
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    return stopwatch.milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200 if ON_GPU else 16, help="timed, a round")
    parser.add_argument("--skip", type=int, default=60 if ON_GPU else 3, help="untimed first steps")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pretrained", default="google-bert/bert-base-chinese")
    options = parser.parse_args()

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, slowing Trainer
    overrides = [
        *("data=waimai", f"data.limit={BATCH * (options.skip + options.steps)}"),
        *("data.eval_limit=8", "model=bert", f"model.pretrained={options.pretrained}"),
        *("epochs=1", f"batch_size={BATCH}", f"max_len={MAX_LEN}", "runtime.precision=bf16"),
        "runtime.isolate=false",  # so that the stopwatch can wait for the GPU
    ]
    job = Planner().plan(Composer().settings(overrides))
    rows, folder = job.dataset.splits["train"], job.checkpoint.folder

    print("round  Trainer ms  duibi ms  ratio")
    ratios = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path(scratch, 'mlflow.db').as_posix()}"
        for seed in range(options.rounds):
            peer = time_trainer(folder, rows, seed, options.skip, scratch)
            ours = time_duibi([*overrides, f"seed={seed}"], options.skip)
            ratios.append(peer / ours)
            print(f"{seed + 1:5}  {peer:10.1f}  {ours:8.1f}  {peer / ours:5.2f}", flush=True)
    device = torch.cuda.get_device_name() if ON_GPU else f"CPU, {torch.get_num_threads()} threads"
    print(f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f}) on {device}")


if __name__ == "__main__":
    main()
