"""Time and peak memory of inspect on large files of entities and questions. Needs the demo extra.

python experiments/benchmarks/annotated_files.py [ROWS…]
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

from large_files import measure, write_rows


def doccano(text: str) -> str:
    return json.dumps({"text": text, "label": [[0, 2, "A"], [3, 5, "B"]]}, ensure_ascii=False)


def conll(text: str) -> str:
    tags = ["B-A", "I-A", "O", "B-B", "I-B", *"O" * len(text)]
    return "".join(f"{character} {tag}\n" for character, tag in zip(text, tags, strict=False))


def question(text: str) -> str:
    answers = [{"text": text[3:5], "answer_start": 3}]
    row = {"context": text, "question": f"{text[:3]}什么？", "answers": answers}
    return json.dumps(row, ensure_ascii=False)


def main() -> None:
    for count in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as folder:
            mean = write_rows(reviews := Path(folder, "rows.csv"), count)
            print(f"\n{count:,} rows of {mean:.0f} characters\n")
            print("| File | Seconds | CPU seconds | GB |\n|---|---|---|---|")
            for layout, task in ((doccano, "tag"), (conll, "tag"), (question, "qa")):
                with (
                    reviews.open(encoding="utf-8", newline="") as source,
                    Path(folder, "rows.txt").open("w", encoding="utf-8") as file,
                ):
                    for row in csv.DictReader(source):
                        print(layout("，".join(row["text"].split()).ljust(5, "。")), file=file)
                given = f"task={task}", "data.train=rows.txt"
                measure(layout.__name__, "inspect", *given, folder=folder)


if __name__ == "__main__":
    main()
