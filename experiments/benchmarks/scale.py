"""What a run costs beside its training, and how one SQLite store bears many of them.

    python experiments/benchmarks/scale.py --runs 1500

It sweeps tiny runs through the command line in a scratch folder, then times the commands that
read the store, and checks what they say.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

DUIBI = [sys.executable, "-P", "-m", "duibi"]
TINY = ["data=reviews", "data.limit=32", "data.eval_limit=16"]


def timed(what: str, *arguments: str) -> list[dict]:
    started = time.perf_counter()
    output = subprocess.run([*DUIBI, *arguments, "--json"], capture_output=True, check=True).stdout
    print(f"{what}: {time.perf_counter() - started:.1f} s")
    return [json.loads(line) for line in output.splitlines()]


def sweep(arguments: list[str], runs: int) -> list[dict]:
    """Prints the pace and the memory of the sweep and its workers at each tenth of the way."""
    command = [*DUIBI, *arguments, "--json"]
    results, last, tenth = [], time.perf_counter(), max(runs // 10, 1)
    print("runs  seconds a run  memory MB")
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for line in process.stdout:
            results.append(json.loads(line))
            if len(results) % tenth == 1:  # not after the last, when the workers have left
                family = [process, *process.children(recursive=True)]
                memory = sum(each.memory_info().rss for each in family) / 2**20
                pace = (time.perf_counter() - last) / min(tenth, len(results))
                print(f"{len(results):4}  {pace:13.2f}  {memory:9.0f}", flush=True)
                last = time.perf_counter()
    assert [result["status"] for result in results] == ["trained"] * runs
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1500)
    parser.add_argument("overrides", nargs="*", help="by default a small LSTM, for one epoch")
    options = parser.parse_args()
    small_lstm = ["model=lstm", "model.encoder.embedding=16", "model.encoder.hidden=16"]

    def seeds(count: int) -> list[str]:
        model = options.overrides or small_lstm
        return ["train", "-m", *TINY, "max_len=16", "epochs=1", *model, f"seed=range({count})"]

    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        results = sweep(seeds(options.runs), options.runs)
        print(f"mlflow.db: {Path('mlflow.db').stat().st_size / options.runs / 1000:.0f} kB a run")
        [comparison] = timed("compare", "compare")
        assert comparison["models"][0]["hashes"] == [result["hash"] for result in results]
        [record] = timed("show", "show", results[0]["hash"][:12])
        assert record["run_id"] == results[0]["run_id"]
        for count in sorted({min(100, options.runs), options.runs}):
            again = timed(f"{count} finished runs, launched again", *seeds(count))
            assert again == [result | {"status": "reused"} for result in results[:count]]


if __name__ == "__main__":
    main()
