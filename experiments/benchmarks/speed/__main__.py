"""Times duibi beside its peers, by turns, and prints a table of the ratios.

    python experiments/benchmarks/speed [RACE ...] [--rounds 3]

docs/figures/speed.md describes the races. A step is timed in milliseconds, all else in seconds.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from races import TARGETS, UNTUNED
from work import HARDWARE

RACES = TARGETS | UNTUNED
COLUMNS = [
    "Race",
    "Peer",
    "Its padding",
    "Its time",
    "duibi's time",
    "Ratio",
    "Range",
    "Its GB",
    "duibi's GB",
    "Replayed",
]


@contextlib.contextmanager
def gpu_load():
    """Yields a list, which afterwards holds the first GPU's busy shares, ten to a second."""
    shares = []
    if not (program := shutil.which("nvidia-smi")):
        yield shares
        return
    query = [
        "--query-gpu=utilization.gpu",
        "--format=csv,noheader,nounits",
        "--id=0",
        "-lms",
        "100",
    ]
    with subprocess.Popen([program, *query], stdout=subprocess.PIPE, encoding="utf-8") as watcher:
        try:
            yield shares
        finally:
            watcher.terminate()
        shares += [int(line) / 100 for line in watcher.stdout.read().split() if line.isdigit()]


def measure(command: list) -> dict:
    """In an empty folder. A contender that does not time itself is timed from start to exit."""
    with tempfile.TemporaryDirectory(dir=".") as folder, gpu_load() as shares:
        started = time.perf_counter()
        ran = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
        whole = {"time": time.perf_counter() - started}
    if ran.returncode:
        sys.exit(f"{command} failed:\n{ran.stderr}")
    last = ran.stdout.splitlines()[-1]
    found = json.loads(last) if last.startswith("{") else {}
    return found if "time" in found else whole | ({"busy": fmean(shares)} if shares else {})


def row(race: str, peer: str, theirs: list[dict], ours: list[dict]) -> list[str]:
    def cell(rounds, key, form):
        return format(median(each[key] for each in rounds), form) if key in rounds[0] else ""

    ratios = [a["time"] / b["time"] for a, b in zip(theirs, ours, strict=True)]
    replayed = {"yes" if each["replayed"] else "no" for each in ours if "replayed" in each}
    return [
        f"{race}, GPU {busy} busy" if (busy := cell(ours, "busy", ".0%")) else race,
        peer,
        cell(theirs, "padding", ".0%"),
        *(cell(each, "time", ",.1f") for each in (theirs, ours)),
        f"{median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}" if len(ratios) > 1 else "",
        *(cell(each, "memory", ".2f") for each in (theirs, ours)),
        " and ".join(sorted(replayed)),
    ]


def rows(race: str, rounds: int, peers: list[str] | None):
    """Each peer's row comes as soon as its last round ends."""
    results = defaultdict(list)
    for seed in range(rounds):
        for name, command in RACES[race](seed).items():
            if name == "duibi" or not peers or name in peers:
                results[name].append(measure(command))
            if name != "duibi" and len(results[name]) == rounds:
                yield row(race, name, results[name], results["duibi"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("races", nargs="*", help=f"by default all: {', '.join(RACES)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="+", help="by their names in the table; by default all")
    parser.add_argument(
        "--jsonl", type=lambda name: Path(name).resolve(), help="also add rows here"
    )
    options = parser.parse_args()
    if unknown := set(options.races) - set(RACES):
        parser.error(f"there is no race {unknown.pop()}")

    os.environ.pop("MLFLOW_TRACKING_URI", None)
    print(f"{HARDWARE.name}, {HARDWARE.threads} threads, {HARDWARE.precision}\n")
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|", flush=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for race in options.races or RACES:
            for cells in rows(race, options.rounds, options.peers):
                print("|", " | ".join(cells), "|", flush=True)
                if options.jsonl:
                    with options.jsonl.open("a", encoding="utf-8") as file:
                        print(json.dumps(dict(zip(COLUMNS, cells, strict=True))), file=file)


main()
