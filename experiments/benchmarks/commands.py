"""CPU seconds of every command and function, for every task. Needs the demo and vectors extras.

The rows are spliced from the clauses of real reviews, and each task gets its cheapest model, so
that what is timed is duibi's own work around the arithmetic.

    python experiments/benchmarks/commands.py [ROWS…]
"""

import contextlib
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duibi
from duibi.data.public import snownlp_reviews

TINY = ["model=bert_small", "epochs=1", "model.encoder.architecture.num_hidden_layers=1"]


def rows_of(task: str, clauses: list[str], draw: random.Random) -> dict:
    parts = draw.choices(clauses, k=draw.randint(2, 6))
    text, first = "".join(parts), parts[0][:-1]
    return {
        "classify": {"text": text, "label": int("不" in text)},
        "regress": {"text": text, "score": text.count("好")},
        "tag": {"text": text, "label": [[0, 2, "A"]]},
        "qa": {"context": text, "question": parts[1], "answer": first},
        "choose": {"context": text, "options": [first, "都不是"], "answer": first},
        "generate": {"text": text, "target": first},
        "pretrain": {"text": text},
    }[task]


def seconds(work) -> float:
    def clock() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    started = clock()
    work()
    return clock() - started


def command(*arguments: str) -> str:
    words = [sys.executable, "-m", "duibi", *arguments, "--json"]
    return subprocess.run(words, check=True, capture_output=True, encoding="utf-8").stdout


def task_jobs(task: str, count: int) -> Iterator[tuple]:
    """For each job, the command's arguments and the call."""
    data = [f"task={task}", "data.train=rows.jsonl", *TINY * (task == "pretrain")]
    yield "inspect", ["inspect", *data], lambda: duibi.inspect(*data)
    other = [*data, "data.seed=1"]  # or the call would reuse the command's run
    yield "train", ["train", *data], lambda: duibi.train(*other)
    result = duibi.train(*data)
    run = result.hash
    yield "show", ["show", run], lambda: duibi.show(run)
    yield "compare", ["compare", "--html", "r.html"], lambda: duibi.compare(html="r.html")
    if task != "pretrain":
        rows = Path("rows.jsonl")
        yield "predict", ["predict", run, str(rows)], lambda: duibi.predict(run, rows)
        yield "export", ["export", run, "a"], lambda: duibi.export(run, "b")
        yield "reproduce", ["reproduce", run], lambda: duibi.reproduce(run)
    sizes = {"data.limit": [count // 8, count // 4, count // 2]}
    Path("s.yaml").write_text(json.dumps({"seeds": [0], "models": {result.model: sizes}}), "ascii")
    sweep = ["sweep", "s.yaml", *data]
    yield "dry run", [*sweep, "--dry-run"], lambda: duibi.forecast("s.yaml", *other)
    yield "sweep", sweep, lambda: duibi.sweep("s.yaml", *other)


def word_jobs() -> Iterator[tuple]:
    words, file = duibi.words, "rows.jsonl"
    yield "discover", ["words", "discover", file], lambda: words.discover(file)
    yield "embed", ["words", "embed", file, "-o", "a"], lambda: words.embed(file, "b")
    yield "neighbors", ["words", "neighbors", "a", "的"], lambda: words.neighbors("a", "的")
    yield "ngram", ["words", "ngram", file, "-o", "c"], lambda: words.ngram(file)
    yield "suggest", ["words", "suggest", "c", "房间"], lambda: words.suggest("c", "房间")
    given = "words", "similar", "房间很大", file, "--by", "tfidf"
    yield "similar", given, lambda: words.similar("房间很大", file, by="tfidf")


def main() -> None:
    texts = (review.text for review in snownlp_reviews())
    clauses = [c for text in texts for c in re.findall(r"\w{3,20}[，。！？]", text)]
    print("| Task | Rows | Command / function, in a process that has run others |\n|---|---|---|")
    for count in map(int, sys.argv[1:] or [200, 20_000]):
        for task in ("classify", "regress", "tag", "qa", "choose", "generate", "pretrain", "words"):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                draw, kind = random.Random(0), "pretrain" if task == "words" else task
                lines = (json.dumps(rows_of(kind, clauses, draw)) + "\n" for _ in range(count))
                Path("rows.jsonl").write_text("".join(lines), "ascii")
                jobs = word_jobs() if task == "words" else task_jobs(task, count)
                times = [
                    f"{name} {seconds(lambda a=arguments: command(*a)):.1f} / {seconds(call):.1f}"
                    for name, arguments, call in jobs
                ]
                print(f"| {task} | {count:,} | {'; '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
