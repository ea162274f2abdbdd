"""`make test-gpu`: the GPU's tests, a reproduced run of each model and task, and one race.

Each part has its own time limit, and runs whatever became of the others. One table ends it.
"""

import json
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import psutil
import torch

TESTS = Path(__file__).resolve().parents[1]
RACE = TESTS.parent / "experiments/benchmarks/speed"
LIMITS = {"tests": 100, "runs": 120, "race": 225}  # seconds; with the grace, under eight minutes
if not torch.cuda.is_available():  # there is no race, and the CPU needs its time
    LIMITS = {"tests": 150, "runs": 295, "race": 0}
GRACE = 8  # seconds in which an interrupted part may say what it has found
PASSING = ("passed", "skipped")


def run(command, limit):
    """Its exit status, or None if it ran out of time."""
    process = psutil.Popen([sys.executable, *map(str, command)], cwd=TESTS.parent)
    with suppress(psutil.TimeoutExpired):
        return process.wait(limit)
    family = [process, *process.children(recursive=True)]
    process.send_signal(signal.SIGINT)
    for left in psutil.wait_procs(family, GRACE)[1]:
        with suppress(psutil.NoSuchProcess):
            left.kill()
    return None


def pytest_cases(arguments, report, limit):
    """The exit status, and each test's name, outcome and note."""
    workers = min(4, len(psutil.Process().cpu_affinity()))
    options = ["-q", "--tb=short", f"-n{workers}", "--max-worker-restart=99", "--timeout=90"]
    status = run(["-m", "pytest", *options, f"--junitxml={report}", *arguments], limit)
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
    return status, [(case.get("name"), *outcome(case)) for case in cases if case.get("name")]


def outcome(case):
    for kind, word in {"failure": "failed", "error": "failed", "skipped": "skipped"}.items():
        if (found := case.find(kind)) is not None:
            return word, found.get("message", "").partition("\n")[0][:80]
    return "passed", "".join(each.get("value") for each in case.iter("property"))


def tests(report, limit):
    files = TESTS.rglob("test_*.py")
    marked = [file for file in sorted(files) if "mark.gpu" in file.read_text("utf-8")]
    status, cases = pytest_cases(["-m", "gpu", *marked], report, limit)
    counts = Counter(result for _, result, _ in cases)
    rows = [(f"{count} tests", result, "") for result, count in counts.items() if result in PASSING]
    return status, rows + [case for case in cases if case[1] not in PASSING]


def runs(report, limit):
    status, cases = pytest_cases([TESTS / "gpu"], report, limit)
    return status, sorted((name.partition("[")[2][:-1] or name, *rest) for name, *rest in cases)


def race(report, limit):
    if not torch.cuda.is_available():
        return 0, [("reviews", "skipped", "needs a CUDA GPU")]
    peers = ["--peers", "Trainer", "Trainer, compiled"]
    status = run([RACE, "reviews", "--rounds=1", f"--jsonl={report}", *peers], limit)
    return status, list(map(race_row, report.read_bytes().splitlines() if report.exists() else ()))


def race_row(line):
    cells = json.loads(line)
    note = "{Ratio} times as fast: {duibi's time} ms against {Its time}".format_map(cells)
    result = "measured" if cells["Replayed"] == "yes" else "failed"
    return f"against {cells['Peer']}", result, f"{note}; replayed: {cells['Replayed']}"


def main():
    table, all_passed = [("Part", "What", "Result", "Note"), ("---",) * 4], True
    with tempfile.TemporaryDirectory() as folder:
        for part in (tests, runs, race):
            name, started = part.__name__, time.monotonic()
            status, rows = part(Path(folder, name), LIMITS[name])
            has_passed = status == 0 and all(row[1] != "failed" for row in rows)
            result = "out of time" if status is None else "done" if has_passed else "failed"
            rows.append(("the whole part", result, f"{time.monotonic() - started:.0f} s"))
            table += [(name, *row) for row in rows]
            all_passed &= has_passed
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU"
    print(f"\n{card}, torch {torch.__version__}\n")
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print("|", " | ".join(cell.ljust(n) for cell, n in zip(row, widths, strict=True)), "|")
    return not all_passed


sys.exit(main())
